package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirdb/weir"
)

func Example() {
	engine, err := weir.Open(weir.Options{MemoryLimit: 256 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = engine.Close() }()

	rows, err := engine.Query(context.Background(),
		"SELECT n % 3 AS remainder, count(*) FROM generate_series(1, $1) t(n) GROUP BY 1 ORDER BY 1", 1000)
	if err != nil {
		log.Fatal(err)
	}
	defer rows.Release()
	for rows.Next() {
		batch := rows.RecordBatch()
		remainders, counts := batch.Column(0).(*array.Int64), batch.Column(1).(*array.Int64)
		for i := range int(batch.NumRows()) {
			fmt.Println(remainders.Value(i), counts.Value(i))
		}
	}
	if err := rows.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 0 333
	// 1 334
	// 2 333
}

func ExampleEngine_Register() {
	ctx := context.Background()
	engine, err := weir.Open(weir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = engine.Close() }()

	schema := arrow.NewSchema([]arrow.Field{
		{Name: "river", Type: arrow.BinaryTypes.String},
		{Name: "level", Type: arrow.PrimitiveTypes.Float64},
	}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	builder.Field(0).(*array.StringBuilder).AppendValues([]string{"Avon", "Wye", "Avon"}, nil)
	builder.Field(1).(*array.Float64Builder).AppendValues([]float64{1.5, 3, 2.5}, nil)
	readings, err := array.NewRecordReader(schema, []arrow.RecordBatch{builder.NewRecordBatch()})
	if err != nil {
		log.Fatal(err)
	}
	defer readings.Release()
	if err := engine.Register(ctx, "readings", readings); err != nil {
		log.Fatal(err)
	}

	rows, err := engine.Query(ctx, "SELECT avg(level) FROM readings WHERE river = $1", "Avon")
	if err != nil {
		log.Fatal(err)
	}
	defer rows.Release()
	for rows.Next() {
		fmt.Println(rows.RecordBatch().Column(0))
	}
	if err := rows.Err(); err != nil {
		log.Fatal(err)
	}
	// Output: [2]
}

func ExampleError() {
	engine, err := weir.Open(weir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = engine.Close() }()

	_, err = engine.Exec(context.Background(), "CREATE TEMP VIEW t AS SELECT 1 AS amount; SELECT amuont FROM t")
	if failure, ok := errors.AsType[*weir.Error](err); ok {
		fmt.Println(failure.Code, failure.Position, failure.Message)
		fmt.Println(failure.Hint)
	}
	// Output:
	// 42703 50 column "amuont" does not exist
	// did you mean "amount"?
}
