package api

import (
	"context"
	"net/http"
	"sync"

	"github.com/frazil-io/frazil/internal/table"
)

// ProgressHeader in a request asks to hear how far a table has come, while the request waits for it to be filled.
// About once a second, the client then gets the interim answer 102 Processing, with a line of text in this header.
const ProgressHeader = "Frazil-Progress"

// withProgress returns a context for the request whose waits send interim answers if the client has asked for those.
func withProgress(ctx context.Context, w http.ResponseWriter, r *http.Request) context.Context {
	if r.Header.Get(ProgressHeader) == "" || !r.ProtoAtLeast(1, 1) {
		return ctx
	}
	var mu sync.Mutex // a query waits for several tables at once
	return table.WithWaitHooks(ctx, table.WaitHooks{Progress: func(line string) {
		mu.Lock()
		defer mu.Unlock()
		if w.Header().Get("Content-Type") != "" { // the answer has begun: a stream's table is being rebuilt
			return
		}
		w.Header().Set(ProgressHeader, line)
		w.WriteHeader(http.StatusProcessing)
		w.Header().Del(ProgressHeader)
	}})
}
