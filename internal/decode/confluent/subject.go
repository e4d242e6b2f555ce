package confluent

import "strings"

// KeySubject returns the subject that a topic's keys have by default, or "" if the topic is "".
func KeySubject(topic string) string { return subjectOf(topic, "-key") }

// ValueSubject returns the subject that a topic's values have by default, or "" if the topic is "".
func ValueSubject(topic string) string { return subjectOf(topic, "-value") }

func subjectOf(topic, suffix string) string {
	if topic == "" {
		return ""
	}
	return topic + suffix
}

// splitSubject splits a subject such as ":.team:orders-value" into its context, here ":.team:", and its name. The
// default context is "".
func splitSubject(subject string) (context, name string) {
	rest, qualified := strings.CutPrefix(subject, ":.")
	context, name, closed := strings.Cut(rest, ":")
	switch {
	case !qualified || !closed:
		return "", subject
	case context == "":
		return "", name
	default:
		return ":." + context + ":", name
	}
}

// referredSubject returns the subject that a schema of the parent subject means by a reference.
func referredSubject(parent, reference string) string {
	parentContext, _ := splitSubject(parent)
	context, name := splitSubject(reference)
	if context != "" || parentContext == "" {
		return reference
	}
	return parentContext + name
}
