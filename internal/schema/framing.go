package schema

// Framing is how the keys of a table are serialized. A key must always get the same canonical form,
// so whatever decides that is stored.
type Framing struct {
	// KeyFormat, KeyWindow and ApicurioID are the settings that the keys were read under.
	KeyFormat  string `json:"key_format,omitzero"`
	KeyWindow  string `json:"key_window,omitzero"`
	ApicurioID string `json:"apicurio_id,omitzero"`
	// HasKeys is set by the first key. If that was a binary as wide as a number, a UUID or a hash, BinaryKeyBytes
	// is its width. Keys of that width are then bytes, even if they happen to be valid text.
	HasKeys        bool `json:"has_keys,omitzero"`
	BinaryKeyBytes int  `json:"binary_key_bytes,omitzero"`
	// OtherFrames is for keys in any framing but Confluent's. The first such key decides it.
	OtherFrames FrameUse `json:"other_frames,omitzero"`
}

// FrameUse says what a table does with keys that are framed.
type FrameUse string

// The values of FrameUse. With FramesKept, a key is compared as if it had no frame.
const (
	FramesUndecided FrameUse = ""
	FramesDecoded   FrameUse = "decoded"
	FramesKept      FrameUse = "kept"
)
