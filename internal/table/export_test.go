package table

// These are for the tests that go through SQL, which lie above this package.
var (
	LoadWithIceberg   = loadWithIceberg
	CreateWithIceberg = createWithIceberg
	AppendWithIceberg = appendWithIceberg
	ByValue           = byValue
	Must              = must
	AddWithIceberg    = addWithIceberg
)
