package folder

import (
	"fmt"
	"os"
	"path"

	"github.com/colinmarc/hdfs/v2"
)

// CheckUser refuses a superuser who is about to write to another user's journal.
// The new files would have mode 0600, and keep that user's service from starting.
func (f *Folder) CheckUser() error {
	names, err := f.FS.List(f.Dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if path.Ext(name) != ".log" {
			continue
		}
		if owner, how := f.otherOwner(path.Join(f.Dir, name)); owner != "" {
			return fmt.Errorf("%s belongs to user %s, who could not read the files that you would add: %s", f, owner, how)
		}
	}
	return nil
}

// otherOwner returns a file's owner, if that is someone else, and how to act as them.
func (f *Folder) otherOwner(file string) (owner, how string) {
	if !f.OnHDFS() {
		if info, err := os.Stat(file); err == nil && os.Geteuid() == 0 && uid(info) != 0 {
			return fmt.Sprint(uid(info)), fmt.Sprintf("run this with sudo -u '#%d'", uid(info))
		}
	} else if info, err := f.client.Stat(file); err == nil {
		if owner := info.(*hdfs.FileInfo).Owner(); owner != f.client.User() {
			return owner, "name that user in the URL or in HADOOP_USER_NAME"
		}
	}
	return "", ""
}
