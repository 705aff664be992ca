// Package yamlfile reads the YAML files that users write, strictly, and gives
// each mistake its line.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

const (
	// MaxSize is the largest file that is read.
	MaxSize    = 1 << 20
	maxNesting = 100
)

// File is a parsed file, kept so that later checks can name a line.
type File struct {
	// Name is the file's path as the user gave it.
	Name string
	tree *ast.File
}

// Read decodes the file at path into a T.
func Read[T any](path string) (*T, *File, error) {
	data, err := plain.ReadFile(path, MaxSize)
	if err != nil {
		return nil, nil, err
	}
	return Parse[T](path, data)
}

// Parse decodes data into a T, refusing unknown and repeated keys.
func Parse[T any](name string, data []byte) (value *T, file *File, err error) {
	defer func() { // The library panics on some malformed documents.
		if recover() != nil {
			value, file, err = nil, nil, fmt.Errorf("%s: not valid YAML; check its tags and brackets", name)
		}
	}()
	data = bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" ")) // As text copied from a web page has.
	if err := screen(name, data); err != nil {
		return nil, nil, err
	}
	tree, err := parser.ParseBytes(data, 0)
	if err != nil {
		return nil, nil, located(name, err)
	}
	var bodies []ast.Node
	for _, doc := range tree.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, doc.Body)
		}
	}
	if len(bodies) == 0 {
		return nil, nil, fmt.Errorf("%s: the file is empty", name)
	}
	if len(bodies) > 1 {
		return nil, nil, fmt.Errorf("%s:%d: a second document starts here; keep one to a file", name, bodies[1].GetToken().Position.Line)
	}
	value = new(T)
	if err := yaml.NodeToValue(bodies[0], value, yaml.Strict()); err != nil {
		return nil, nil, located(name, err)
	}
	return value, &File{name, tree}, nil
}

// screen refuses what the library would misread, or read too slowly.
func screen(name string, data []byte) error {
	for i, line := range bytes.Split(data, []byte("\n")) {
		if text := bytes.TrimLeft(line, " \t"); len(text) > 0 && text[0] != '#' && line[0] == '\t' {
			return fmt.Errorf("%s:%d: the line is indented with a tab; YAML needs spaces", name, i+1)
		}
		if bytes.HasPrefix(line, []byte("```")) {
			return fmt.Errorf("%s:%d: this is a Markdown fence, copied along with the text; remove it", name, i+1)
		}
	}
	depth := 0
	for _, t := range lexer.Tokenize(string(data)) {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
		if depth > maxNesting || (t.Type == token.SequenceEntryType && t.Position.Column > 2*maxNesting) {
			return fmt.Errorf("%s:%d: nested more than %d deep; check the brackets", name, t.Position.Line, maxNesting)
		}
	}
	return nil
}

func located(name string, err error) error {
	var found yaml.Error
	if !errors.As(err, &found) || found.GetToken() == nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	message := found.GetMessage()
	var unknown *yaml.UnknownFieldError
	if errors.As(err, &unknown) && message != strings.ToLower(message) {
		message += "; keys are lower case"
	}
	return fmt.Errorf("%s:%d: %s", name, found.GetToken().Position.Line, message)
}

// At puts the file and line of a path such as "rules[2].threshold" before err.
// Where the path is absent, the line is that of its nearest parent.
func (f *File) At(path string, err error) error {
	for path != "" {
		if query, bad := yaml.PathString("$." + path); bad == nil {
			if node, bad := query.FilterFile(f.tree); bad == nil && node != nil {
				return fmt.Errorf("%s:%d: %w", f.Name, node.GetToken().Position.Line, err)
			}
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return fmt.Errorf("%s:1: %w", f.Name, err)
}

// RefuseBlanks finds a key with no value, other than those given. It would be
// read as absent, and an absent pattern matches everything.
func (f *File) RefuseBlanks(but ...string) error {
	for _, node := range ast.FilterFile(ast.MappingValueType, f.tree) {
		pair := node.(*ast.MappingValueNode)
		key := pair.Key.GetToken()
		blank := pair.Value.Type() == ast.NullType || strings.TrimSpace(pair.Value.GetToken().Value) == ""
		if blank && !slices.Contains(but, key.Value) {
			return fmt.Errorf("%s:%d: %s has no value; give it one, or remove it", f.Name, key.Position.Line, key.Value)
		}
	}
	return nil
}

const maxText = 4096

// Text is a scalar as it was typed. The library alone would read the kernel 6.10
// as "6.1", and the exit reason 0x400 as "1024".
type Text string

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (t *Text) UnmarshalYAML(node ast.Node) error {
	value := node.GetToken().Value
	if block, ok := node.(*ast.LiteralNode); ok {
		node, value = block.Value, strings.TrimSpace(block.Value.Value)
	}
	problem := ""
	switch _, scalar := node.(ast.ScalarNode); {
	case node.Type() == ast.MappingType:
		problem = "expected a single value here; put quotes around one that starts with { or holds a colon and a space"
	case !scalar || node.Type() == ast.AnchorType || node.Type() == ast.AliasType || node.Type() == ast.TagType:
		problem = "expected a single value here; put quotes around one that starts with [ or *"
	case len(value) > maxText:
		problem = fmt.Sprintf("the value is longer than the limit of %d bytes", maxText)
	default:
		*t = Text(value)
		return nil
	}
	return &yaml.SyntaxError{Message: problem, Token: node.GetToken()}
}

// List is a list of scalars, or a single one that stands for a list of one.
type List []Text

// UnmarshalYAML implements yaml.InterfaceUnmarshaler.
func (l *List) UnmarshalYAML(decode func(any) error) error {
	var one Text
	if decode(&one) == nil {
		*l = List{one}
		return nil
	}
	return decode((*[]Text)(l))
}

// Strings returns the items.
func (l List) Strings() []string {
	var all []string
	for _, item := range l {
		all = append(all, string(item))
	}
	return all
}

// Count is a whole number from 0 up. The library alone would read 2.7 as 2.
type Count int

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (c *Count) UnmarshalYAML(node ast.Node) error {
	n, err := strconv.ParseUint(node.GetToken().Value, 10, 31)
	if err != nil {
		return &yaml.SyntaxError{Message: fmt.Sprintf("%q is not a whole number", node.GetToken().Value), Token: node.GetToken()}
	}
	*c = Count(n)
	return nil
}
