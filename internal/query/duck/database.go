//go:build cgo

package duck

import (
	"errors"
	"sync/atomic"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/worker"
)

// running is the request that started the statement which is running. A process has one database.
var running atomic.Pointer[worker.Request]

// database is a confined DuckDB, and the query that it is running.
type database struct {
	handle     c.Database
	connection c.Connection // nil between transactions
	result     *result
	kept       *keptPlans // nil until a request has a PlanID
}

func (db *database) answer(r worker.Request) (reply worker.Reply, err error) {
	switch r.Op {
	case worker.End:
		db.end()
		return reply, nil
	case worker.Next:
		return db.result.next()
	default:
	}
	db.closeResult()
	running.Store(&r)
	setSuperseded(r.Superseded)
	if err := db.begin(&r); err != nil {
		return reply, err
	}
	if r.Op == worker.Describe {
		return db.describe(r.Statement.SQL)
	}
	if db.result, err = db.stream(r.Statement, r.PlanID); err != nil {
		return reply, err
	}
	reply, err = db.result.next()
	reply.Columns = db.result.columns
	if r.PlanID != 0 && !reply.More && err == nil && len(r.Given[0].Rows) > maxKeptGivenBytes {
		db.closeResult()
		db.kept.prepared.Purge()
	}
	return reply, err
}

// begin runs what comes before a request's statement.
func (db *database) begin(r *worker.Request) error {
	connection, before := &db.connection, r.Before
	switch {
	case r.PlanID != 0 && db.kept != nil:
		return nil
	case r.PlanID != 0:
		db.kept = newKeptPlans(db.handle)
		connection = &db.kept.connection
	case db.connection.Ptr == nil:
		c.Connect(db.handle, &db.connection)
		before = append([]worker.Statement{{SQL: "BEGIN"}}, before...)
	}
	if len(r.FileSizes) > 0 && db.kept != nil {
		db.kept.prepared.Purge() // a scan may need all of the memory, and takes much longer than planning again
	}
	for _, s := range before {
		if err := execute(*connection, s); err != nil {
			return err
		}
	}
	return nil
}

func (db *database) closeResult() {
	if db.result == nil {
		return
	}
	db.result.close()
	if db.result.isKept && !db.result.isDone {
		db.kept.close() // only that stops DuckDB's threads, which would go on to read the next request's rows
		db.kept = nil
	}
	db.result = nil
}

// end drops the connection, and with it the transaction's SQL views and variables.
func (db *database) end() {
	db.closeResult()
	c.Disconnect(&db.connection)
}

func (db *database) script(sql string) error {
	return execute(db.connection, worker.Statement{SQL: sql})
}

// execute runs a statement for its effects. One that has no values may be several.
func execute(connection c.Connection, s worker.Statement) (err error) {
	r := &result{}
	defer r.close()
	if len(s.Values) == 0 {
		if c.Query(connection, s.SQL, &r.handle) != c.StateSuccess {
			return errors.New(c.ResultError(&r.handle))
		}
		return nil
	}
	if r.prepared, err = prepare(connection, s.SQL); err != nil {
		return err
	}
	return r.run(s.Values, c.ExecutePrepared)
}

func prepare(connection c.Connection, sql string) (prepared c.PreparedStatement, err error) {
	if c.Prepare(connection, sql, &prepared) != c.StateSuccess {
		err = errors.New(c.PrepareError(prepared))
		c.DestroyPrepare(&prepared)
	}
	return prepared, err
}

func (db *database) describe(sql string) (reply worker.Reply, err error) {
	prepared, err := prepare(db.connection, sql)
	if err != nil {
		return reply, err
	}
	defer c.DestroyPrepare(&prepared)
	for i := range c.NParams(prepared) {
		reply.Params = append(reply.Params, shapeOf(c.ParamLogicalType(prepared, i+1)).resultType())
	}
	for i := range c.PreparedStatementColumnCount(prepared) {
		s := shapeOf(c.PreparedStatementColumnLogicalType(prepared, i))
		reply.Columns = append(reply.Columns, s.column(c.PreparedStatementColumnName(prepared, i)))
	}
	return reply, nil
}
