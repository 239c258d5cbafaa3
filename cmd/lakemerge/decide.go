package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

// decideCommand returns approve or decline.
func decideCommand(approves bool) *command {
	decision := merge.Decision{Approved: approves}
	cmd := &command{
		name: "decline", summary: "turn a held change down",
		about: `Records that a held change is not wanted. Loads leave a declined new column out
from then on. Any other declined change rejects its files.`,
		examples: []example{{"Keep a new column out", "lake/orders 5f1c09a7b3e2 --reason 'personal data'"}},
	}
	if approves {
		cmd = &command{
			name: "approve", summary: "let the next load apply a held change",
			about: `Records that a held change may go in. The next load applies it once, with its rows.
A narrowing or an incompatible change is cast to the table's type, value by value.`,
			examples: []example{{"Let a new column in", "lake/orders 5f1c09a7b3e2 --reason 'agreed with the shop'"}},
		}
	}
	cmd.operands = []string{"TABLE", "ID"}
	cmd.groups = []flagGroup{{"Flags", []flag{
		wordFlag("by", "NAME", "who decides (default: the user that runs the command)", &decision.By),
		wordFlag("reason", "TEXT", "why", &decision.Reason),
	}}}
	cmd.run = func(ctx context.Context, inv *invocation, operands []string) error {
		table, err := resolve.FromEnvironment()(ctx, inv.table)
		if err != nil {
			return merge.Classify(err)
		}
		decision.By = cmp.Or(decision.By, userName())
		review, err := merge.Decide(ctx, table, operands[1], decision)
		if err != nil {
			return err
		}
		if inv.committed = true; inv.json {
			inv.answer(struct {
				Table  string       `json:"table"`
				Review merge.Review `json:"review"`
				Error  *string      `json:"error"`
			}{Table: inv.table, Review: review})
		} else {
			inv.stdout.Printf("Review %s is %s.\n", review.ID, console.Escape(decisionText(review.Decisions[len(review.Decisions)-1])))
		}
		return nil
	}
	return cmd
}

// userName has an answer also in a container whose user is only a number.
func userName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprintf("uid %d", os.Getuid()))
}
