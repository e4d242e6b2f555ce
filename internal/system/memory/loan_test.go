package memory_test

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/memory"
)

// A lender of 16 MiB has 12 MiB for large loans, and 4 MiB for loans of up to 1 MiB.
const mib = 1 << 20

func newLender() *memory.Lender { return memory.NewLender("tests", 16*mib) }

// requireAllFree takes every byte of both parts of the lender.
func requireAllFree(t *testing.T, lender *memory.Lender) {
	t.Helper()
	for _, bytes := range []int64{12 * mib, mib, mib, mib, mib} {
		loan := lender.Loan()
		require.NoError(t, loan.Use(bytes))
		defer loan.Release()
	}
	require.ErrorIs(t, lender.Loan().Use(memory.FreeBytes+1), memory.ErrExhausted)
	require.NoError(t, lender.Loan().Use(memory.FreeBytes))
}

func TestALoanLargerThanTheShareRunsAloneBesideSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lender := newLender()
		huge, large, small := lender.Loan(), lender.Loan(), lender.Loan()
		require.NoError(t, huge.Use(10*mib))
		require.NoError(t, huge.Use(50*mib))

		start := time.Now()
		err := large.Wait(t.Context(), 2*mib)
		require.ErrorIs(t, err, memory.ErrExhausted)
		require.ErrorContains(t, err, "raise memory_limit")
		require.Equal(t, memory.WaitTime, time.Since(start))
		require.NoError(t, small.Use(mib))

		time.AfterFunc(time.Second, huge.Release)
		require.NoError(t, large.Wait(t.Context(), 2*mib))
		large.Release()
		small.Release()
		requireAllFree(t, lender)
	})
}

func TestWorkThatRunsOutOfRoomWaitsWithNothingAndStartsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lender := newLender()
		first, second := lender.Loan(), lender.Loan()
		require.NoError(t, first.Use(6*mib))
		time.AfterFunc(time.Second, first.Release)
		attempts := 0
		require.NoError(t, second.Run(t.Context(), func() error {
			attempts++
			require.Zero(t, second.Used())
			for range 10 {
				if err := second.Use(mib); err != nil {
					return err
				}
			}
			return nil
		}))
		require.Equal(t, 2, attempts)
		second.Release()
		requireAllFree(t, lender)
	})
}

func TestAClientLosesItsLoanOnlyAfterHoldTimeAndToSomeoneWhoWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lender := newLender()
		stalled, next := lender.Loan(), lender.Loan()
		require.NoError(t, stalled.Use(12*mib))
		var disconnected atomic.Bool
		stalled.Watch(func() {
			disconnected.Store(true)
			go stalled.Release()
		})
		require.ErrorIs(t, next.Wait(t.Context(), 2*mib), memory.ErrExhausted)
		time.Sleep(10 * memory.HoldTime)
		require.False(t, disconnected.Load())

		require.NoError(t, next.Wait(t.Context(), 2*mib))
		require.True(t, disconnected.Load())
	})
}

func TestALoanThatCanDoWithoutWaitsOnlyWhileOthersMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lender := newLender()
		var holders []*memory.Loan
		for i, bytes := range []int64{mib, mib, mib, mib, 12 * mib} {
			holders = append(holders, lender.Loan())
			require.NoError(t, holders[i].Use(bytes))
		}
		time.AfterFunc(time.Second/2, holders[0].Release)
		require.True(t, lender.Loan().Prefer(t.Context(), mib))

		var disconnected atomic.Bool
		holders[1].Watch(func() { disconnected.Store(true) })
		require.False(t, lender.Loan().Prefer(t.Context(), mib))
		time.Sleep(2 * memory.HoldTime)
		require.False(t, disconnected.Load())

		start := time.Now()
		require.False(t, lender.Loan().Prefer(t.Context(), mib))
		require.Zero(t, time.Since(start))
		time.Sleep(time.Second)
		require.True(t, disconnected.Load())
	})
}

func TestLoansNeverHoldMoreThanTheShareAndLoseNothing(t *testing.T) {
	random, lender := rand.New(rand.NewPCG(1, 2)), newLender()
	loans := make([]*memory.Loan, 12)
	for i := range loans {
		loans[i] = lender.Loan()
	}
	for range 20_000 {
		loan, bytes := loans[random.IntN(len(loans))], random.Int64N(1<<(12+random.IntN(13)))
		switch random.IntN(6) {
		case 0:
			loan.Release()
		case 1:
			loan.Shrink(bytes)
		case 2:
			_ = loan.Expect(bytes)
		default:
			_ = loan.Use(bytes)
		}
		var counted int64
		for _, loan := range loans {
			if loan.Used() > memory.FreeBytes {
				counted += min(loan.Used(), 12*mib)
			}
		}
		require.LessOrEqual(t, counted, lender.Size())
	}
	for _, loan := range loans {
		loan.Release()
	}
	requireAllFree(t, lender)
}
