package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

const exitCodeHelp = `  0  done, or nothing new
  1  a storage fault, lost races or an interruption; run it again
  2  a wrong call, configuration or permission, or an unsupported table feature
  3  a schema change is rejected
  4  a schema change is held for review
  5  bad data
  On any exit but 0, the table's rows and schema are as they were.
`

const locationHelp = `  TABLE and SOURCE are local paths, or file://, s3://, gs://, az:// or abfss://
  URIs. S3 is set up by the usual AWS variables and profiles; for MinIO, set
  AWS_ENDPOINT_URL as well. GCS takes Google's default credentials, and Azure
  is set up by the AZURE_STORAGE_ variables.
`

// rootCommand builds the commands anew for each run, since their flags hold the run's state.
func rootCommand(inv *invocation) *cobra.Command {
	root := &cobra.Command{
		Use:  "lakemerge COMMAND [arguments]",
		Long: "lakemerge loads files into Delta Lake tables while their schema drifts.",
		Example: `  lakemerge load lake/orders incoming/orders
  lakemerge plan lake/orders incoming/orders
  lakemerge run nightly.yaml --parallel 4
  lakemerge schema lake/orders --history
  lakemerge alter lake/orders --drop customer.email --purge
  lakemerge optimize lake/orders
  lakemerge ddl lake/orders --dialect mysql --from 8 --to 12`,
		Args:          cobra.ArbitraryArgs, // checkCommand reports an unknown command
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("version") {
				return usagef("no command is given, as in: lakemerge load TABLE SOURCE...\n" +
					"lakemerge --help lists the commands, with examples")
			}
			inv.showVersion()
			return nil
		},
	}
	root.SetOut(inv.stdout)
	root.SetErr(inv.stderr)
	root.SetFlagErrorFunc(inv.flagError)
	root.SetHelpFunc(inv.showHelp)
	addGeneralFlags(root)
	addFlags(root, generalGroup, flag{"version", "", "show which build this is", func(string) error { return nil }})

	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			cmd.Args = inv.checkOperands
			addGeneralFlags(cmd)
			root.AddCommand(cmd)
		}
	}
	help := helpCommand()
	root.SetHelpCommand(help)
	addGroup("Load files", loadCommand(inv), planCommand(inv), runCommand(inv), filesCommand(inv))
	addGroup("Read a table", schemaCommand(inv), scanCommand(inv), historyCommand(inv))
	addGroup("Control schema changes",
		alterCommand(inv), reviewCommand(inv), approveCommand(inv), declineCommand(inv))
	addGroup("Maintain a table",
		deleteCommand(inv), optimizeCommand(inv), vacuumCommand(inv), restoreCommand(inv))
	addGroup("Carry changes downstream", ddlCommand(inv), changesCommand(inv))
	addGroup("About lakemerge", completionCommand(inv), versionCommand(inv), help)
	return root
}

// execute runs the command line. It returns the command, which is the root if none is named.
func (inv *invocation) execute(ctx context.Context) (*cobra.Command, error) {
	root := rootCommand(inv)
	root.SetArgs(inv.args)
	if len(inv.args) > 0 && strings.HasPrefix(inv.args[0], cobra.ShellCompRequestCmd) {
		return root, completeLine(root)
	}
	if err := checkCommand(root, inv.args); err != nil {
		return root, err
	}
	return root.ExecuteContextC(ctx)
}

// version is set by the linker in a release.
var version string

func versionCommand(inv *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "show which build this is",
		Long:  "Shows which build this is. lakemerge --version does the same.",
		Example: `  # Record the build in a job's log
  lakemerge version --json`,
		Run: func(*cobra.Command, []string) { inv.showVersion() },
	}
}

func (inv *invocation) showVersion() {
	b := struct {
		Version  string  `json:"version"`
		Commit   string  `json:"commit,omitempty"`
		Go       string  `json:"go"`
		Platform string  `json:"platform"`
		Error    *string `json:"error"`
	}{Version: cmp.Or(version, "devel"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		if v := info.Main.Version; version == "" && v != "" && v != "(devel)" {
			b.Version = v
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	inv.answer(b, fmt.Sprintf("lakemerge %s (%s, %s)\n", b.Version, b.Go, b.Platform))
}
