package catalog

import (
	"net/http"
	"time"

	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/table"
)

// interimEvery is well within the 30 seconds for which the least patient engine lets a connection be silent.
const interimEvery = 5 * time.Second

// keepWaiting returns hooks that send the interim answer 100 Continue while a load waits for its table to be filled.
// Most engines time only the silence on a connection, and so wait for as long as these come. Of all interim
// answers, this is the one that every HTTP client skips. The final answer keeps its own status.
func keepWaiting(w http.ResponseWriter, r request) table.WaitHooks {
	if !gate.TakesInterimAnswers(r.Request) {
		return table.WaitHooks{}
	}
	sentAt := time.Now()
	return table.WaitHooks{Progress: func(string) {
		if time.Since(sentAt) >= interimEvery {
			sentAt = time.Now()
			w.WriteHeader(http.StatusContinue)
		}
	}}
}
