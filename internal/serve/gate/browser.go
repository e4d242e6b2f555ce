package gate

import (
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
)

// Hosts are patterns, as for path.Match, of the names that a gateway goes by.
//
// In DNS rebinding, a web page's own name is made to resolve to the gateway, and
// the browser then lets the page read it. Such a request still has the page's
// name for its Host. An IP address cannot be rebound, so any is accepted.
type Hosts []string

func (h Hosts) has(authority string) bool {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: authority}).Hostname()), ".")
	if _, err := netip.ParseAddr(name); err == nil || name == "" {
		return true
	}
	// As in a certificate, * stands for one label.
	labels := strings.NewReplacer(".", "/")
	return slices.ContainsFunc(h, func(pattern string) bool {
		ok, _ := path.Match(labels.Replace(strings.ToLower(pattern)), labels.Replace(name))
		return ok
	})
}

var sameOrigin = http.NewCrossOriginProtection()

// isCrossSite reports whether a browser says that another site's page made the request.
func isCrossSite(r *http.Request) bool {
	// The standard check lets every GET through, but a loadTable request is a GET that commits.
	unsafe := *r
	unsafe.Method = http.MethodPost
	if sameOrigin.Check(&unsafe) != nil {
		return true
	}
	// Over plain HTTP beyond loopback, an image's request has only this to go by.
	if r.Referer() == "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return false
	}
	page, err := url.Parse(r.Referer())
	return err != nil || page.Host != r.Host
}
