package lineage

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// A Protobuf number identifies its field only if the schema's author keeps it. Kafka Connect's converter does not:
// it numbers a message's fields by their positions. This file tells when numbers can be trusted.

// isConnectMessageName reports whether a message is named as Debezium's rows and keys are, or as Connect's
// converter names one that has no name.
func isConnectMessageName(message string) bool {
	return message == "Key" || message == "Value" || strings.HasPrefix(message, "ConnectDefault")
}

// currentFields returns the fields that the message had when it was last seen.
func (s *declaredStruct) currentFields() (fields []*schema.Variant) {
	for i := range s.Members {
		latest := latestOf(&s.Members[i], &s.declared[0])
		if latest != nil && latest.Until == 0 {
			fields = append(fields, latest)
		}
	}
	return fields
}

// isRenumbered reports whether the message's numbers identify nothing, so that its fields must be matched
// by name. Either the numbers have shifted, or this is an unrelated message of the same name.
func (s *declaredStruct) isRenumbered() bool {
	current := s.currentFields()
	byName, byNumber := map[string]*schema.Variant{}, map[int32]*schema.Variant{}
	for _, have := range current {
		byName[have.Name], byNumber[have.Number] = have, have
	}
	var (
		// formerNumbers are those of the fields that have kept their names, in the order of their new ones.
		formerNumbers []int32
		moved         int
		// clashes is set if a number has both another name and another type.
		clashes bool
	)
	inOrder := func(a, b schema.Variant) int { return int(a.Number - b.Number) }
	for _, f := range slices.SortedFunc(slices.Values(s.declared), inOrder) {
		if have := byName[f.Name]; have != nil {
			formerNumbers = append(formerNumbers, have.Number)
			if have.Number != f.Number {
				moved++
			}
		}
		have := byNumber[f.Number]
		clashes = clashes || have != nil && have.Name != f.Name && !isAlike(have, &f)
	}
	kept := len(formerNumbers)
	if moved == 0 {
		return kept == 0 && clashes
	}
	onlyRemoves := kept == len(s.declared) && kept < len(current)
	shifted := moved > 1 && slices.IsSorted(formerNumbers)
	return s.madeByConnect || onlyRemoves || shifted || clashes
}

// isAlike reports whether two fields have one encoding, apart from whether they are repeated.
func isAlike(a, b *schema.Variant) bool {
	return strings.TrimPrefix(a.Encoding, "repeated ") == strings.TrimPrefix(b.Encoding, "repeated ")
}

// becameList reports whether the field is the member, renamed and made a list or the reverse.
// That is a new column, but a mask must follow.
func (s *declaredStruct) becameList(m *schema.Member, f *schema.Variant) bool {
	have := latestOf(m, f)
	return f.Number != 0 && !s.renumbered && have != nil && have.Until == 0 && have.Number == f.Number &&
		have.Encoding != f.Encoding && isAlike(have, f)
}

// warnOfLastColumns warns of renames at the end of a row that Connect's converter made. No later field
// is there to show whether a column was dropped and another added.
func (s *declaredStruct) warnOfLastColumns(won []claim) {
	if !s.madeByConnect || s.Key {
		return
	}
	for i, c := range slices.Backward(won) {
		switch c.rank {
		case rankNone:
		case rankRenamed:
			s.warn("field %.200q has the Protobuf number that %.200q had, and the table takes them for one column. "+
				"If the source dropped the one and added the other, the older rows show the dropped one's values",
				s.at.of(s.declared[i].Name), s.at.of(s.Members[c.member].Name))
		default:
			return
		}
	}
}

// noteRemoved marks the numbers that fields no longer have in this version of a message. Only the first members, as
// many as the argument says, existed before. A field that takes such a number later is a new one.
func (s *declaredStruct) noteRemoved(members int) {
	if s.declared[0].Number == 0 {
		return
	}
	for i := range s.Members[:members] {
		m := &s.Members[i]
		latest := latestOf(m, &s.declared[0])
		if latest == nil {
			continue
		}
		isKept := s.taken[i] || latest.Last >= s.Version
		for j := range m.Spellings {
			have := &m.Spellings[j]
			isOlder := sameOwner(have, latest) && have.Last != 0 && have.Last < s.Version
			if isOlder && (!isKept || have.Number != latest.Number) && (have.Until == 0 || s.Version < have.Until) {
				have.Until = s.Version
			}
		}
	}
}
