package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/typecheck"
)

// goAPI lists what the packages outside internal/ export.
func goAPI(t *testing.T) (entries []string) {
	for _, p := range new(typecheck.Checker).Check(t, typecheck.Target{OS: "linux", Arch: "amd64"}) {
		if p.Name() == "main" || slices.Contains(strings.Split(p.Path(), "/"), "internal") {
			continue
		}
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				for _, entry := range describeObject(object) {
					entries = append(entries, "go "+strings.TrimPrefix(p.Path(), "github.com/weirdb/")+" "+entry)
				}
			}
		}
	}
	return entries
}

func describeObject(object types.Object) []string {
	switch name, t := object.Name(), object.Type(); object := object.(type) {
	case *types.Const:
		return []string{"const " + name + " " + spellType(t)}
	case *types.Func:
		return []string{"func " + name + spellSignature(object.Signature())}
	case *types.TypeName:
		if named, ok := t.(*types.Named); ok {
			return describeType(named)
		}
		return []string{"type " + name + " = " + spellType(types.Unalias(t))}
	default:
		return []string{"var " + name + " " + spellType(t)}
	}
}

// describeType gives a struct an entry for each field, since a new field breaks nobody. An interface is one entry, since a new method does.
func describeType(named *types.Named) (entries []string) {
	name := named.Obj().Name()
	declared := "type " + name + spellTypeParams(named.TypeParams()) + " "
	switch underlying := named.Underlying().(type) {
	case *types.Interface:
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+spellSignature(method.Signature()))
		}
		return []string{declared + "interface{" + strings.Join(methods, "; ") + "}"}
	case *types.Struct:
		entries = []string{declared + "struct"}
		for field := range underlying.Fields() {
			if kind := map[bool]string{false: "field", true: "embedded"}[field.Embedded()]; field.Exported() {
				entries = append(entries, fmt.Sprintf("%s %s.%s %s", kind, name, field.Name(), spellType(field.Type())))
			}
		}
	default:
		entries = []string{declared + spellType(underlying)}
	}
	onValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		method, receiver := selection.Obj().(*types.Func), name
		if onValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + name
		}
		if method.Exported() {
			entries = append(entries, fmt.Sprintf("method (%s) %s%s", receiver, method.Name(), spellSignature(method.Signature())))
		}
	}
	return entries
}

// spellType gives other modules' packages their paths, which have their major versions.
func spellType(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		return "func" + spellSignature(signature)
	}
	return types.TypeString(t, func(p *types.Package) string {
		if strings.HasPrefix(p.Path(), typecheck.Module) {
			return p.Name()
		}
		return p.Path()
	})
}

// spellSignature leaves out the names of parameters, which no caller depends on.
func spellSignature(s *types.Signature) string {
	spell := func(tuple *types.Tuple) (all []string) {
		for v := range tuple.Variables() {
			all = append(all, spellType(v.Type()))
		}
		return all
	}
	params, results := spell(s.Params()), strings.Join(spell(s.Results()), ", ")
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(spellTypeParams(s.TypeParams()) + "(" + strings.Join(params, ", ") + ") " + results)
}

func spellTypeParams(list *types.TypeParamList) string {
	var params []string
	for param := range list.TypeParams() {
		params = append(params, param.Obj().Name()+" "+spellType(param.Constraint()))
	}
	if params == nil {
		return ""
	}
	return "[" + strings.Join(params, ", ") + "]"
}
