package cluster

import (
	"context"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestClosingAPipeEndsAWriterThatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := false
		p := startPipe(t.Context(), func(ctx context.Context, _ io.Writer) error {
			<-ctx.Done()
			ended = true
			return ctx.Err()
		})
		require.NoError(t, p.Close())
		require.True(t, ended)
	})
}

func TestClosingAPipeLetsItsWriterFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		canceled := true
		p := startPipe(t.Context(), func(ctx context.Context, to io.Writer) error {
			_, err := to.Write([]byte("a"))
			synctest.Wait() // until Close is waiting
			canceled = ctx.Err() != nil
			return err
		})
		_, err := p.Read(make([]byte, 1))
		require.NoError(t, err)
		require.NoError(t, p.Close())
		require.False(t, canceled)
	})
}
