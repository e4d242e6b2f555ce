package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/frazil-io/frazil/internal/table"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Each script gives the line so far to __complete, and offers files if that has nothing.
var completionScripts = map[string]string{
	"bash": `_frazil() {
	local line=${COMP_LINE:0:COMP_POINT} words
	read -ra words <<<"$line"
	[[ $line == *' ' ]] && words+=('')
	COMPREPLY=($("$1" __complete "${words[@]:1}" 2>/dev/null))
}
complete -o default -F _frazil frazil
`,
	"zsh": `#compdef frazil
_frazil() {
	local -a found=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _frazil ]]; then _frazil; else compdef _frazil frazil; fi
`,
	"fish": `function __frazil_complete
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	frazil __complete $words[2..] "$current" 2>/dev/null; or true
end
complete -c frazil -f -a '(__frazil_complete)'
complete -c frazil -F -n 'test -z "$(__frazil_complete)"'
`,
}

func (c *completionCommand) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}

// completeCommand prints what the last of the words could become.
type completeCommand struct {
	Words []string `arg:"" optional:""`
}

func (c *completeCommand) Run(ctx context.Context, parsed *kong.Context) error { //nolint:unparam // kong wants an error
	if len(c.Words) == 0 {
		return nil
	}
	last := len(c.Words) - 1
	for _, word := range candidates(ctx, parsed.Model.Node, c.Words[:last], c.Words[last]) {
		if strings.HasPrefix(word, c.Words[last]) {
			fmt.Println(word)
		}
	}
	return nil
}

func candidates(ctx context.Context, root *kong.Node, before []string, current string) (words []string) {
	node := root
	for _, command := range root.Children {
		if len(before) > 0 && command.Name == before[0] {
			node = command
		}
	}
	flags := slices.Concat(node.AllFlags(true)...)
	awaitsValue := func(f *kong.Flag) bool { return !f.IsBool() && slices.Index(before, "--"+f.Name) == len(before)-1 }
	switch {
	case len(before) > 0 && slices.ContainsFunc(flags, awaitsValue):
	case strings.HasPrefix(current, "-"):
		for _, f := range flags {
			words = append(words, "--"+f.Name)
		}
	case node == root:
		for _, command := range root.Leaves(true) {
			words = append(words, command.Name)
		}
	case len(node.Positional) == 0:
	case node.Positional[0].Enum != "":
		return node.Positional[0].EnumSlice()
	case node.Positional[0].Name == "table":
		// The shell expands what it is given, so a name must be one that a gateway would give.
		isUnsafe := func(name string) bool { return name != table.PlainName(name) }
		return slices.DeleteFunc(clientOf(before).tableNames(ctx), isUnsafe)
	}
	return words
}

// clientOf returns the client that the variables, and its flags among the words, describe.
func clientOf(words []string) client {
	var flags struct{ client }
	parser := kong.Must(&flags, kong.DefaultEnvars("FRAZIL"), kong.NoDefaultHelp())
	var own []string
	for i, word := range words {
		name, _, joined := strings.Cut(word, "=")
		if slices.ContainsFunc(parser.Model.Flags, func(f *kong.Flag) bool { return "--"+f.Name == name }) {
			own = append(own, word)
			if !joined && i+1 < len(words) {
				own = append(own, words[i+1])
			}
		}
	}
	_, _ = parser.Parse(own) // a client that is wrong finds no names
	return flags.client
}
