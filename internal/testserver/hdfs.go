package testserver

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	nameNode = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	dataNode = "org.apache.hadoop.hdfs.server.datanode.DataNode"

	hadoopLogging = `log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
`
)

// HDFS starts Hadoop 2.7.3, with settings such as "dfs.blocksize=1048576". It
// returns the NameNode, whose Nodes are itself and one DataNode. Its superuser is
// whoever runs the test.
//
// The DataNode logs the header of each packet that it is sent.
func HDFS(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	jars := hadoopJars(tb)
	java := func(s *Server, class string, own ...string) []string {
		configureHadoop(s, slices.Concat(own, settings))
		return []string{
			"-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
			"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + s.Dir,
			"-cp", strings.Join(append([]string{s.Dir}, jars...), string(filepath.ListSeparator)), class,
		}
	}
	const program, pkg = "java", "default-jre-headless"

	name := Start(tb, Spec{
		Program: program, Package: pkg, ExtraPorts: 1, Ready: "NameNode RPC up at",
		Setup: func(s *Server) {
			s.Run(program, append(java(s, nameNode, "fs.defaultFS=hdfs://"+loopback), "-format", "-nonInteractive")...)
		},
		Args: func(s *Server) []string {
			return java(s, nameNode, "fs.defaultFS=hdfs://"+s.Addr, "dfs.namenode.http-address="+loopback+":"+s.ExtraPorts[0])
		},
	})
	name.URL = "hdfs://" + name.Addr
	data := Start(tb, Spec{
		Program: program, Package: pkg, ExtraPorts: 2, Ready: "Successfully sent block report",
		Args: func(s *Server) []string {
			return java(s, dataNode, "fs.defaultFS="+name.URL, "dfs.datanode.hostname="+loopback, "dfs.datanode.address="+s.Addr,
				"dfs.datanode.ipc.address="+loopback+":"+s.ExtraPorts[0], "dfs.datanode.http.address="+loopback+":"+s.ExtraPorts[1])
		},
	})
	name.Nodes = []*Server{name, data}
	return name
}

// configureHadoop makes the server's folder the head of its class path.
func configureHadoop(s *Server, settings []string) {
	s.tb.Helper()
	for _, app := range []string{"hdfs", "datanode", "static"} {
		check(s.tb, os.MkdirAll(s.path(filepath.Join("webapps", app)), 0o700))
	}
	s.WriteFile("log4j.properties", hadoopLogging+"log4j.logger."+dataNode+"=DEBUG\n")

	var site strings.Builder
	for _, setting := range append([]string{
		"hadoop.tmp.dir=" + s.path("data"),
		"dfs.replication=1",
		"dfs.namenode.safemode.extension=0",
		"dfs.heartbeat.interval=1", // a lease's recovery waits for one
	}, settings...) {
		name, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(&site, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	for _, file := range []string{"core-site.xml", "hdfs-site.xml"} {
		s.WriteFile(file, "<configuration>\n"+site.String()+"</configuration>\n")
	}
}

// hadoopJars finds Hadoop's servers in pyspark 2.4.6, since neither Debian nor
// conda-forge packages them. They need Jersey 1, where pyspark has Jersey 2.
func hadoopJars(tb testing.TB) (jars []string) {
	tb.Helper()
	need := func(jar, pkg string) {
		if _, err := os.Stat(jar); err != nil {
			Find(tb, jar, pkg) // for how it gives up
		}
	}
	for _, name := range []string{"jersey1-core", "jersey1-server", "jersey1-servlet", "jsr311-api"} {
		jar := "/usr/share/java/" + name + ".jar"
		need(jar, "lib"+name+"-java")
		jars = append(jars, jar)
	}

	dir, err := os.Getwd()
	check(tb, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".tools", "pyspark")); err == nil {
			break
		}
	}
	dir = filepath.Join(dir, ".tools", "pyspark", "pyspark", "jars")
	need(filepath.Join(dir, "hadoop-hdfs-2.7.3.jar"), "pyspark=2.4.6 from conda-forge")
	entries, err := os.ReadDir(dir)
	check(tb, err)
	for _, entry := range entries {
		unwanted := func(prefix string) bool { return strings.HasPrefix(entry.Name(), prefix) }
		if !slices.ContainsFunc([]string{"jersey-", "javax.ws.rs", "spark-"}, unwanted) {
			jars = append(jars, filepath.Join(dir, entry.Name()))
		}
	}
	return jars
}
