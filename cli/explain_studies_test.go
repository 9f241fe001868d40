package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
)

// The pages show commands with lines of their output. Those lines, and the
// results that the text quotes, must be what the commands print.
func TestStudiesShowWhatTheCommandsPrint(t *testing.T) {
	var (
		block  = regexp.MustCompile("(?s)```console\n(.*?)```")
		quoted = regexp.MustCompile(`\d+\.\d+(x| [nµm]s| KiB)`)
		image  = regexp.MustCompile(`!\[.*\]\((.*)\)`)
		// Each size of this one takes seconds, so it runs only those that are shown.
		cheaper = strings.NewReplacer("-n 512 --sizes 64K:32M", "-n 512 --sizes 512K,1M")
	)
	docs := filepath.Join(testkit.Root(), "docs")
	pages := testkit.Must(filepath.Glob(filepath.Join(docs, "studies", "[a-z]*.md")))(t)
	if len(pages) != 5 {
		t.Fatalf("the studies are %v", pages)
	}
	for _, path := range append(pages, filepath.Join(docs, "explaining.md"), filepath.Join(docs, "verification.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Chdir(t.TempDir())
			page, all := string(testkit.Must(os.ReadFile(path))(t)), ""
			for _, session := range block.FindAllStringSubmatch(page, -1) {
				for _, step := range strings.Split("\n"+session[1], "\n$ collsim ")[1:] {
					command, shown, _ := strings.Cut(step, "\n")
					out, _ := explainRun(t, min(1, strings.Count(shown, "FAULT")), cheaper.Replace(command))
					all += out
					for line := range strings.Lines(shown) {
						explainSays(t, out, strings.Split(strings.Join(strings.Fields(line), " "), " ... ")...)
					}
				}
			}
			explainSays(t, all, quoted.FindAllString(page, -1)...)
			if all == "" {
				t.Error("the page has no command")
			}
			for _, figure := range image.FindAllStringSubmatch(page, -1) {
				testkit.Must(os.Stat(figure[1]))(t) // one of the commands has drawn it
				if size := testkit.Must(os.Stat(filepath.Join(filepath.Dir(path), figure[1])))(t).Size(); size > 100_000 {
					t.Errorf("%s has %d bytes", figure[1], size)
				}
			}
		})
	}
}
