package option

import (
	"reflect"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

type job = merge.Job

// apply sets options that are written as "name value".
func apply(t *testing.T, settings ...string) (j job, err error) {
	t.Helper()
	byName := ByName(&j)
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, " ")
		if err = byName[name].Set(value); err != nil {
			break
		}
	}
	return j, err
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		settings []string
		want     job
	}{
		{[]string{"key unit price,a.b", "key c, d", `key e\,f`, "key  padded "}, job{Key: []string{"unit price", "a.b", "c", "d", "e,f", " padded "}}},
		{[]string{"cast price=decimal(10,2),m=map<string,long>", "cast a=b (x, y)=long"},
			job{Cast: map[string]string{"price": "decimal(10,2)", "m": "map<string,long>", "a=b (x, y)": "long"}}},
		{[]string{"property k=a,b=c", "property empty="}, job{Properties: map[string]string{"k": "a,b=c", "empty": ""}}},
		{[]string{"on add=hold,Widen=REJECT", "on add=hold"}, job{On: map[merge.ChangeKind]merge.Action{"add": "hold", "widen": "reject"}}},
		{[]string{"null ,", "null N/A", `delimiter \t`, "decimal ,", "skip-rows 0"},
			job{Text: merge.TextOptions{Null: []string{",", "N/A"}, Delimiter: `\t`, Decimal: ",", SkipRows: new(0)}}},
		{[]string{"pattern *.{a,b},[,x]*"}, job{Pattern: []string{"*.{a,b}", "[,x]*"}}},
		{[]string{"delete-when op=D,d", "delete-when op=x=y"}, job{DeleteWhen: &merge.DeleteMarker{Column: "op", Values: []string{"D", "d", "x=y"}}}},
		{[]string{"memory 1GB", "target-file-size 1.5MiB", "max-rewrite 1024"}, job{Memory: 1e9, TargetFileSize: 3 << 19, MaxRewrite: 1024}},
		{[]string{"memory 2g", "target-file-size 10 b", "max-rewrite 0"}, job{Memory: 2 << 30, TargetFileSize: 10, MaxRewrite: 1}},
		{[]string{"rename a=b, c.d=e", "shard 2/4"}, job{Rename: map[string]string{"a": "b", "c.d": "e"}, Shard: &merge.Shard{Index: 2, Count: 4}}},
		{[]string{"strict true", "reload true", "reload false"}, job{Strict: true}},
	} {
		if got, err := apply(t, c.settings...); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%q: got %+v, %v", c.settings, got, err)
		}
	}
}

func TestWrongValues(t *testing.T) {
	for _, settings := range []string{
		"key ", "key a,,b", "key a,", "timezone ", "cast a", "cast =long", "cast a=", "cast a=long;cast a=string", "on add", "on add=hold,add=apply",
		"property k", "property =v", "property k=1;property k=2", "delete-when op", "delete-when a=1;delete-when b=1", "strict maybe",
		"rename a", "rename a=", "rename a=b,a=c", "shard 1", "shard a/2",
		"memory 0", "memory -1", "memory 1XB", "memory 1e9", "memory 99999999TiB", "skip-rows -1", "max-bad-rows 1.5",
	} {
		if got, err := apply(t, strings.Split(settings, ";")...); err == nil {
			t.Errorf("%q was accepted as %+v", settings, got)
		}
	}
}

func TestEveryFieldOfAJobHasOneOption(t *testing.T) {
	setBy := map[string][]string{}
	var visit func(v reflect.Value, option string)
	visit = func(v reflect.Value, option string) {
		for field, value := range v.Fields() {
			switch {
			case value.Kind() == reflect.Struct:
				visit(value, option)
			case !value.IsZero():
				setBy[field.Name] = append(setBy[field.Name], option)
			case setBy[field.Name] == nil:
				setBy[field.Name] = []string{}
			}
		}
	}
	for _, group := range Groups(new(job)) {
		for _, o := range group.Options {
			j, err := apply(t, o.Name+" 1")
			for _, value := range []string{"a=b", "0/1", "1h"} {
				if err != nil {
					j, err = apply(t, o.Name+" "+value)
				}
			}
			visit(reflect.ValueOf(j), o.Name)
		}
	}
	noFooter, _ := apply(t, "skip-footer 0")
	visit(reflect.ValueOf(noFooter), "skip-footer")
	for _, field := range []string{"Table", "Sources", "Resolve", "ResolveSource", "Progress", "UserMetadata"} {
		delete(setBy, field)
	}
	for field, options := range setBy {
		if len(options) != 1 {
			t.Errorf("Job.%s is set by %q", field, options)
		}
	}
}
