package option

// Find returns the option of a name.
func Find(name string) (Option, bool) {
	for _, group := range Groups {
		for _, o := range group.Options {
			if o.Name == name {
				return o, true
			}
		}
	}
	return Option{}, false
}
