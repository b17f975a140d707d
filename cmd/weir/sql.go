package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/weirdb/weir/internal/cli"
)

type sqlCommand struct {
	Command repeated    `short:"c" xor:"script" placeholder:"SQL" help:"Statements to run. May be repeated."`
	File    repeated    `short:"f" xor:"script" placeholder:"FILE" help:"Script to run; - is standard input. May be repeated."`
	Param   repeated    `env:"WEIR_PARAM" placeholder:"NAME=VALUE" help:"Value of a parameter, read as a quoted literal. May be repeated."`
	Format  string      `env:"WEIR_FORMAT" placeholder:"FORMAT" help:"Output format: table (the default), csv, json or jsonl."`
	Engine  engineFlags `embed:""`
	Client  clientFlags `embed:""`
}

func (*sqlCommand) Help() string {
	return `Examples:

  weir sql -c "SELECT count(*) FROM read_parquet('logs/*.parquet')"
  weir sql --memory 256MiB --format csv -f report.sql > report.csv
  weir sql --param day=2024-03-01 -c 'SELECT $day::date + 7'
  weir sql --server http://127.0.0.1:8080 -f report.sql

The exit status is 1 if a statement fails, and 2 for wrong usage.`
}

var paramForm = regexp.MustCompile(`^([1-9][0-9]*|[\pL_][\pL\pN_]*)=`)

// Validate finds the wrong usage that the flags' types do not.
func (c *sqlCommand) Validate() error {
	if c.Format = cmp.Or(c.Format, "table"); !slices.Contains([]string{"table", "csv", "json", "jsonl"}, c.Format) {
		return fmt.Errorf("--format: %q is not table, csv, json or jsonl", c.Format)
	}
	for _, param := range c.Param {
		if param != "" && !paramForm.MatchString(param) {
			return fmt.Errorf("--param: %q is not NAME=VALUE, with a word or a number as the name", param)
		}
	}
	for _, path := range c.File {
		if info, err := os.Stat(path); err != nil && path != "-" {
			return fmt.Errorf("--file: %s: %w", path, errors.Unwrap(err))
		} else if err == nil && info.IsDir() {
			return fmt.Errorf("--file: %s is a folder", path)
		}
	}
	if c.Client.Server != "" {
		_, err := c.Client.server()
		return err
	}
	return cmp.Or(c.Engine.check(), c.Engine.warehouse().Check())
}

func (c *sqlCommand) params() map[string]string {
	params := map[string]string{}
	for _, param := range c.Param {
		name, value, _ := strings.Cut(param, "=")
		params[name] = value
	}
	return params
}

func (c *sqlCommand) Run(ctx context.Context, command *kong.Context) (err error) {
	backend, err := c.open(ctx, command, c.params())
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, backend.Close()) }()
	return c.runScripts(ctx, backend)
}

func (c *sqlCommand) runScripts(ctx context.Context, backend cli.Backend) error {
	for _, script := range c.scripts() {
		if err := script.Run(ctx, backend, os.Stdout); err != nil {
			return err
		}
	}
	return nil
}

func (c *sqlCommand) open(ctx context.Context, command *kong.Context, params map[string]string) (cli.Backend, error) {
	if c.Client.Server == "" {
		config := c.Engine.config()
		config.Streams = cli.Streams(c.scriptPaths())
		return cli.OpenLocal(config, c.Engine.warehouse(), c.Format, params, os.Stderr)
	}
	warnOfEngineFlags(command)
	server, err := c.Client.server()
	if err != nil {
		return nil, err
	}
	return cli.OpenRemote(ctx, server, c.Format, params)
}

func (c *sqlCommand) scripts() (scripts []cli.Script) {
	stdin := cli.ReaderScript("<stdin>", os.Stdin)
	for _, text := range c.Command {
		scripts = append(scripts, cli.TextScript(text))
	}
	for _, path := range c.scriptPaths() {
		if path == "-" {
			scripts = append(scripts, stdin)
		} else {
			scripts = append(scripts, cli.FileScript(path))
		}
	}
	return scripts
}

// scriptPaths returns the files that statements come from, with - for standard input.
func (c *sqlCommand) scriptPaths() []string {
	if len(c.Command)+len(c.File) == 0 {
		return []string{"-"}
	}
	return c.File
}
