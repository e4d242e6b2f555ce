package serde

// IsBareJSON reports whether the format is JSON that has no schema.
func IsBareJSON(format string) bool { return format == formatJSON }
