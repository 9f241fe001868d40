package benchlog

import (
	"regexp"
	"strings"
	"unicode"
)

// This file removes what launchers, containers, CI systems and mail put before
// each line. A tool's header shows where the tool's own text starts, so the shape
// of any prefix can be learnt from it. Lines far from a header, and sheets, which
// have no known header, rely on a list of common prefixes.

// longestLine is above that of any tool's text. Longer ones are slow to search.
const longestLine = 4096

const (
	clock   = `\d\d?:\d\d:\d\d(?:[.,]\d+)?`
	isoTime = `(?:\d{4}[-/]\d\d[-/]\d\d[T ])?` + clock + `(?:Z|[-+]\d\d:?\d\d)?`
	cTime   = `(?:[A-Z][a-z]{2} +){1,2}\d\d? ` + clock + `(?: \d{4})?`
)

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	// streamTag is Open MPI's. It stands before each piece that a rank writes, so also within a line.
	streamTag = regexp.MustCompile(`(?:` + cTime + `)?(?:\[[^\]]*\]\s?)*<std(?:out|err)>:`)
	// commonPrefix has time stamps, ranks, hosts, names in brackets, the services of docker compose, and quotes.
	commonPrefix = regexp.MustCompile(`^(?:\s*(?:(?:` + isoTime + `|` + cTime + `|\d+:|[a-z][\w.-]*\d:)(?:\s|$)|` +
		`\[(?:[^\]\s{"]+|` + isoTime + `|` + cTime + `)\]:?|[a-z][\w.-]*[-_]\d+\s+\||>+))+`)
	// headerStart matches where a line of some tool's header begins.
	headerStart = regexp.MustCompile(`#+\s*(?:OSU[ -]|Size\s{2}|Avg Latency\(|Benchmarking\b|nThread\s|` +
		`Collective test\s|Rank\s+\d+\s|size\s+count\s)|(?:# )?#(?:bytes|repetitions)\s+[#t]|` +
		`Collective:\s{2}|Count\s+Size\s+Time|\+-{10,}\+|\|\s*(?:Stage\s*\|\s*)?# iterations`)
	prefixPart = regexp.MustCompile(`\d+|\pL+|\s+|.`)
)

// shapeOf returns a pattern for the prefixes that differ from one only in their words and numbers.
func shapeOf(prefix string) string {
	shape := prefixPart.ReplaceAllStringFunc(strings.TrimSpace(prefix), func(part string) string {
		switch first := []rune(part)[0]; {
		case unicode.IsDigit(first):
			return `\s*\d+`
		case unicode.IsLetter(first):
			return `\pL+`
		case unicode.IsSpace(first):
			return `\s+`
		}
		return regexp.QuoteMeta(part)
	})
	if shape == "" {
		return ""
	}
	if strings.HasSuffix(shape, "+") { // a word or a number must not run into the row's first
		shape += `\b`
	}
	return `^\s*` + shape
}

// A stripper remembers the prefix of the last header.
type stripper struct {
	shape  string
	prefix *regexp.Regexp
}

// untagged removes colours and Open MPI's tags.
func untagged(line string) string {
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllString(line, "")
	}
	if strings.Contains(line, "<std") {
		line = streamTag.ReplaceAllString(line, "")
	}
	return line
}

// learn takes the prefix of a line, and reports whether the line is of a header.
func (s *stripper) learn(line string) bool {
	has := func(mark string) bool { return strings.Contains(line, mark) }
	if !has("#") && !has("+-") && !has("Collective:") && !has("Count ") { // spares most lines the slow search
		return false
	}
	at := headerStart.FindStringIndex(line)
	if at == nil {
		return false
	}
	if shape := shapeOf(line[:at[0]]); shape != s.shape {
		s.shape = shape
		s.prefix = regexp.MustCompile(shape)
	}
	return true
}

func (s *stripper) strip(line string) string {
	if len(line) > longestLine {
		return line
	}
	line = untagged(line)
	s.learn(line)
	if s.prefix != nil {
		line = line[len(s.prefix.FindString(line)):]
	}
	return line[len(commonPrefix.FindString(line)):]
}

// stripPrefixes returns the text without its prefixes, line for line. throughout says that most
// lines had one, and any header of a sheet too, so that the prefixes are no column of that sheet.
func stripPrefixes(text string) (bare string, throughout bool) {
	var s stripper
	for line := range strings.Lines(text) { // the lines above the first header have its prefix too
		if len(line) <= longestLine && s.learn(untagged(line)) {
			break
		}
	}
	var out strings.Builder
	out.Grow(len(text))
	var prefixed int
	var plain int
	var firstPlain []string
	for line := range strings.Lines(text) {
		content := strings.TrimSuffix(line, "\n")
		stripped := s.strip(content)
		out.WriteString(stripped)
		out.WriteString(line[len(content):])
		switch {
		case len(stripped) < len(content):
			prefixed++
		case strings.TrimSpace(content) != "":
			plain++
			if len(firstPlain) < 100 && len(content) <= longestLine {
				firstPlain = append(firstPlain, content)
			}
		}
	}
	return out.String(), prefixed > plain && !timeTitle.MatchString(words(strings.Join(firstPlain, " ")))
}
