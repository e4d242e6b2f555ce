// Package plan works out how to keep a query's result up to date, and writes the SQL for that. It reads no rows.
//
// The method is to run the user's own query over a few rows of each table. Call each place where the query names a
// table a use. If several uses have changed, move them from their old rows to their new rows one at a time: the
// whole change is the sum of those steps. Each step is a Term, and is the query over some new rows less the query
// over some old rows. The rows that a term leaves out would have given the same output in both.
//
// For example, take orders o JOIN customers c ON c.id = o.customer:
//
//	term  rows of o                                    rows of c
//	o     those that were added, less those removed    the old rows whose id is one of their customers
//	c     the new rows whose customer is one of those  those that were added, less those removed
//
// That is enough wherever the output is a sum over the rows of the use. It is not a sum on the outer side of a join,
// in a subquery of EXISTS or IN, or beneath GROUP BY, DISTINCT or a window. There the term first finds the outer
// rows or the groups that the change can reach, and then selects everything that those need: see terms.go.
//
// A query that ends in GROUP BY has two better ways, because the view holds a row for each group: see grouped.go.
package plan
