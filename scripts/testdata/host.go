// Command host is the program that scripts/install-test builds in a module of its own.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/weirdb/weir"
)

func main() {
	ctx := context.Background()
	engine, err := weir.Open(weir.Options{MemoryLimit: 256 << 20})
	check(err)
	_, err = engine.Exec(ctx, "CREATE TABLE numbers (n bigint PRIMARY KEY); INSERT INTO numbers SELECT * FROM generate_series(1, 1000)")
	check(err)
	rows, err := engine.Query(ctx, "SELECT count(*), sum(n)::bigint FROM numbers")
	check(err)
	for rows.Next() {
		batch := rows.RecordBatch()
		fmt.Printf("%s rows, sum %s\n", batch.Column(0).ValueStr(0), batch.Column(1).ValueStr(0))
	}
	check(rows.Err())
	rows.Release()
	check(engine.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
