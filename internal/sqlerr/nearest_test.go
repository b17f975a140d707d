package sqlerr

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"length", "left", "OrderID", "x"}
	for name, want := range map[string]string{"elngth": "length", "lft": "left", "order_id": "OrderID", "y": "", "median": ""} {
		if got, ok := Nearest(name, candidates); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", name, got, ok, want)
		}
	}
}
