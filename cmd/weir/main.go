// Command weir runs SQL over Parquet files inside a hard memory limit.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/alecthomas/kong"

	"github.com/weirdb/weir/internal/cli"
)

// version is set by the linker.
var version string

type commands struct {
	SQL         sqlCommand         `cmd:"" name:"sql" help:"Run SQL from -c, from -f or from standard input, or start a shell."`
	Stream      streamCommand      `cmd:"" help:"Run a statement or a program on each batch of files that arrive."`
	Serve       serveCommand       `cmd:"" help:"Serve queries over HTTP, as a coordinator and a worker in one process."`
	Coordinator coordinatorCommand `cmd:"" help:"Serve queries over HTTP, and run them on the workers that join."`
	Worker      workerCommand      `cmd:"" help:"Join a coordinator and run its queries."`
	Health      healthCommand      `cmd:"" help:"Ask a node whether it is well. The exit status is 1 if not."`
	Completion  completionCommand  `cmd:"" help:"Print a script that completes commands and flags in bash, zsh or fish."`
	Version     versionCommand     `cmd:"" help:"Print the version."`
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "sql" {
		cli.WarmUp()
	}
	parser := kong.Must(&commands{},
		kong.Name("weir"),
		kong.Description(description),
		kong.BindToProvider(func() (context.Context, error) { return cli.WatchSignals(), nil }))
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "error: %v\nhint: see weir --help and weir sql --help\n", err)
		os.Exit(cli.ExitUsage)
	}
	os.Exit(cli.Report(os.Stderr, command.Run()))
}

type versionCommand struct{}

func versionName() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func (versionCommand) Run() error {
	_, err := fmt.Printf("weir %s %s %s/%s\n", versionName(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
