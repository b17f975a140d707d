package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/server/httpapi"
)

// kubeObject has what the test reads of any kind of object.
type kubeObject struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Ports    []struct{ Port int }
		Template struct{ Spec kubePod }
	}
}

type kubePod struct {
	Grace   int `yaml:"terminationGracePeriodSeconds"`
	Volumes []struct {
		EmptyDir struct {
			SizeLimit string `yaml:"sizeLimit"`
		} `yaml:"emptyDir"`
	}
	Containers []kubeContainer
}

type kubeContainer struct {
	Args      []string
	Env       []struct{ Name string }
	Resources struct{ Limits struct{ Memory string } }
	Liveness  kubeProbe `yaml:"livenessProbe"`
	Readiness kubeProbe `yaml:"readinessProbe"`
	Ports     []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type kubeProbe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func readManifest(t *testing.T) map[string]kubeObject {
	objects := map[string]kubeObject{}
	for decoder := yaml.NewDecoder(strings.NewReader(deployed(t, "kubernetes/weir.yaml"))); ; {
		var object kubeObject
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		objects[object.Kind+"/"+object.Metadata.Name] = object
	}
}

// parseAs parses and validates a container's command line as the command would, and starts nothing.
func parseAs(t *testing.T, c kubeContainer, shared map[string]string) *commands {
	variables := maps.Clone(shared)
	delete(variables, "TMPDIR")
	for _, variable := range c.Env {
		variables[variable.Name] = "127.0.0.1" // will do for an address and for a secret
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
	parsed := &commands{}
	command, err := kong.Must(parsed).Parse(c.Args)
	must(t, err)
	for name := range variables {
		if !slices.ContainsFunc(flagsOf(command.Selected()), func(flag *kong.Flag) bool { return slices.Contains(flag.Envs, name) }) {
			t.Errorf("weir %s has no flag for %s", command.Command(), name)
		}
	}
	return parsed
}

func TestTheKubernetesManifestFitsTheCommand(t *testing.T) {
	objects := readManifest(t)
	shared := objects["ConfigMap/weir"].Data
	t.Run("coordinator", func(t *testing.T) {
		pod := objects["StatefulSet/weir-coordinator"].Spec.Template.Spec
		flags := parseAs(t, pod.Containers[0], shared).Coordinator
		checkPod(t, pod, flags.Node, true, map[string]string{"postgres": flags.PG})
	})
	t.Run("worker", func(t *testing.T) {
		pod := objects["Deployment/weir-worker"].Spec.Template.Spec
		flags := parseAs(t, pod.Containers[0], shared).Worker
		checkPod(t, pod, flags.Node, false, map[string]string{})
		service, port, _ := strings.Cut(flags.Join[0], ":")
		if ports := objects["Service/"+service].Spec.Ports; len(ports) == 0 || fmt.Sprint(ports[0].Port) != port || !strings.HasSuffix(flags.Node.Gossip, ":"+port) {
			t.Errorf("no service offers gossip at %s", flags.Join[0])
		}
	})
}

// checkPod takes the listeners that not every node has, by the names of their ports.
func checkPod(t *testing.T, pod kubePod, flags nodeFlags, coordinates bool, listeners map[string]string) {
	c := pod.Containers[0]
	maps.Copy(listeners, map[string]string{"http": flags.HTTP, "gossip": flags.Gossip, "gossip-udp": flags.Gossip, "rpc": flags.RPC})
	ports := map[string]string{}
	for _, port := range c.Ports {
		ports[port.Name] = fmt.Sprint("0.0.0.0:", port.Number)
	}
	if !maps.Equal(ports, listeners) {
		t.Errorf("the pod has the ports %v, and the node listens on %v", ports, listeners)
	}
	for _, probe := range []kubeProbe{c.Liveness, c.Readiness} {
		if probe.Get.Port != "http" || !slices.Contains(httpapi.Routes(coordinates), "GET "+probe.Get.Path) {
			t.Errorf("nothing answers the probe %v", probe.Get)
		}
	}
	if c.Mounts[0].Path != flags.Engine.SpillDir {
		t.Errorf("the spill volume is at %s, not at %s", c.Mounts[0].Path, flags.Engine.SpillDir)
	}
	for _, limit := range []struct {
		weir size
		pod  string
	}{{flags.Engine.Memory, c.Resources.Limits.Memory}, {flags.Engine.SpillLimit, pod.Volumes[0].EmptyDir.SizeLimit}} {
		if outer, err := bytesize.Parse(limit.pod + "B"); err != nil || limit.weir == 0 || int64(limit.weir) >= outer {
			t.Errorf("weir's limit of %d bytes is not below the pod's %q", limit.weir, limit.pod)
		}
	}
	if drain := time.Duration(flags.DrainTimeout); drain == 0 || time.Duration(pod.Grace)*time.Second <= drain {
		t.Errorf("a grace period of %d s cuts short a drain of %v", pod.Grace, drain)
	}
}
