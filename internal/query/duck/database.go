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
	if db.connection.Ptr == nil {
		c.Connect(db.handle, &db.connection)
		r.Before = append([]worker.Statement{{SQL: "BEGIN"}}, r.Before...)
	}
	for _, s := range r.Before {
		if err := db.execute(s); err != nil {
			return reply, err
		}
	}
	if r.Op == worker.Describe {
		return db.describe(r.Statement.SQL)
	}
	if db.result, err = db.stream(r.Statement); err != nil {
		return reply, err
	}
	reply, err = db.result.next()
	reply.Columns = db.result.columns
	return reply, err
}

func (db *database) closeResult() {
	if db.result != nil {
		db.result.close()
		db.result = nil
	}
}

// end drops the connection, and with it the transaction's SQL views and variables.
func (db *database) end() {
	db.closeResult()
	c.Disconnect(&db.connection)
}

func (db *database) script(sql string) error {
	var out c.Result
	defer c.DestroyResult(&out)
	if c.Query(db.connection, sql, &out) != c.StateSuccess {
		return errors.New(c.ResultError(&out))
	}
	return nil
}

func (db *database) execute(s worker.Statement) error {
	if len(s.Values) == 0 {
		return db.script(s.SQL)
	}
	r, err := db.run(s, c.ExecutePrepared)
	if err == nil {
		r.close()
	}
	return err
}

func (db *database) prepare(sql string) (prepared c.PreparedStatement, err error) {
	if c.Prepare(db.connection, sql, &prepared) != c.StateSuccess {
		err = errors.New(c.PrepareError(prepared))
		c.DestroyPrepare(&prepared)
	}
	return prepared, err
}

func (db *database) run(
	s worker.Statement, execute func(c.PreparedStatement, *c.Result) c.State,
) (_ *result, err error) {
	r := &result{}
	if r.prepared, err = db.prepare(s.SQL); err != nil {
		return nil, err
	}
	for i, v := range s.Values {
		// A value that cannot be bound is reported as missing when the statement runs.
		number := c.IdxT(i + 1)
		if v.Null {
			c.BindNull(r.prepared, number)
		} else {
			c.BindVarcharLength(r.prepared, number, v.Text, c.IdxT(len(v.Text)))
		}
	}
	if execute(r.prepared, &r.handle) != c.StateSuccess {
		defer r.close()
		return nil, errors.New(c.ResultError(&r.handle))
	}
	return r, nil
}

func (db *database) describe(sql string) (reply worker.Reply, err error) {
	prepared, err := db.prepare(sql)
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
