package console

import (
	"embed"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
)

//go:embed ui
var ui embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// fileTypes are those that are served. Package mime would ask the system, which can be wrong about scripts.
var fileTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

const apiRoot = "/api/v1"

// dispatch goes by the end of the path, since the mount point is unknown, and may or may not have been stripped.
func (c *Console) dispatch(w http.ResponseWriter, r *http.Request) {
	here, asked := "/"+strings.TrimPrefix(r.URL.Path, "/"), askedPath(r)
	file := fileAt(here)
	if strings.HasSuffix(asked, "/") {
		file = "index.html"
	}
	api := strings.LastIndex(here, apiRoot+"/")
	if api >= 0 && (file == "" || r.Method != http.MethodGet && r.Method != http.MethodHead) {
		inner := r.Clone(r.Context())
		inner.URL.Path, inner.URL.RawPath = path.Clean(here[api+len(apiRoot):]), ""
		c.api.ServeHTTP(w, inner)
		return
	}
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		c.writeProblem(w, r, errNoRoute)
	case file != "":
		content, _ := ui.ReadFile("ui/" + file) // it was found
		w.Header().Set("Content-Type", fileTypes[path.Ext(file)])
		_, _ = w.Write(content) // a client that has gone cannot be told
	case path.Ext(here) == "" || wantsPage(r):
		addSlash(w, r)
	default:
		c.writeProblem(w, r, errNoRoute)
	}
}

// askedPath is the path as the client wrote it, which [http.StripPrefix] leaves in RequestURI.
func askedPath(r *http.Request) string {
	if u, err := url.ParseRequestURI(r.RequestURI); err == nil && u.Path != "" {
		return u.EscapedPath()
	}
	return "/" + strings.TrimPrefix(r.URL.EscapedPath(), "/")
}

// fileAt returns the longest end of a path that names one of the page's files, if any does.
func fileAt(p string) string {
	const deepest = 3
	parts := strings.Split(p, "/")
	for i := max(len(parts)-deepest, 0); i < len(parts) && fileTypes[path.Ext(p)] != ""; i++ {
		name := strings.Join(parts[i:], "/")
		if _, err := fs.Stat(ui, "ui/"+name); err == nil {
			return name
		}
	}
	return ""
}

func wantsPage(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html")
}

// addSlash sends a browser from the mount point to its folder, where the page's relative URLs
// work. [http.Redirect] would make the location absolute, from a path that may have been stripped.
func addSlash(w http.ResponseWriter, r *http.Request) {
	to := "./" + path.Base(askedPath(r)) + "/"
	if r.URL.RawQuery != "" {
		to += "?" + r.URL.RawQuery
	}
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusTemporaryRedirect)
}
