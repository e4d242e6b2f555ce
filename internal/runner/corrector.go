package runner

import "context"

// corrector applies changed settings to a table's stored rows.
type corrector struct{ *handle }

func newCorrector(r *Runner) *corrector { return &corrector{r.handle} }

func (c *corrector) run(context.Context) error { return nil }
