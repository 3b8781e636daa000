// The admin API, as the daemon describes it by reflection.

package compat

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	_ "google.golang.org/protobuf/types/known/timestamppb" // The API's one import.

	"sharder/test/e2e/harness"
)

const adminPackage = "sharder.admin.v1."

type adminAPI struct {
	// services has the standard ones too.
	services []*reflection.ServiceResponse
	file     protoreflect.FileDescriptor
}

func reflectOn(t *testing.T, address string) adminAPI {
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	harness.Must(t, err)
	defer connection.Close()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
	defer cancel()
	mirror, err := reflection.NewServerReflectionClient(connection).ServerReflectionInfo(ctx, grpc.WaitForReady(true))
	harness.Must(t, err)
	ask := func(request *reflection.ServerReflectionRequest) *reflection.ServerReflectionResponse {
		harness.Must(t, mirror.Send(request))
		reply, err := mirror.Recv()
		harness.Must(t, err)
		if failure := reply.GetErrorResponse(); failure != nil {
			t.Fatalf("%v: %v", request, failure)
		}
		return reply
	}

	services := ask(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}})
	files := ask(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: adminPackage + "AdminService"}})
	var description descriptorpb.FileDescriptorProto
	harness.Must(t, proto.Unmarshal(files.GetFileDescriptorResponse().GetFileDescriptorProto()[0], &description))
	file, err := protodesc.NewFile(&description, protoregistry.GlobalFiles)
	harness.Must(t, err)
	return adminAPI{services.GetListServicesResponse().GetService(), file}
}

func (a adminAPI) message(name string) protoreflect.MessageDescriptor {
	return a.file.Messages().ByName(protoreflect.Name(name))
}

func (a adminAPI) offer() offer {
	api := offer{}
	for _, service := range a.services {
		api.add("service %s", service.GetName())
	}
	stream := map[bool]string{true: "stream "}
	for _, service := range all(a.file.Services()) {
		for _, method := range all(service.Methods()) {
			api.add("rpc %s (%s%s) returns (%s%s)", nameOf(method),
				stream[method.IsStreamingClient()], nameOf(method.Input()),
				stream[method.IsStreamingServer()], nameOf(method.Output()))
		}
	}
	addFields(api, a.file.Messages())
	return api
}

func addFields(api offer, messages protoreflect.MessageDescriptors) {
	for _, message := range all(messages) {
		for _, field := range all(message.Fields()) {
			kind := field.Kind().String()
			if field.Message() != nil {
				kind = nameOf(field.Message())
			}
			if field.Cardinality() == protoreflect.Repeated {
				kind = "repeated " + kind
			} else if field.HasOptionalKeyword() {
				kind = "optional " + kind
			}
			api.add("field %s = %d %s", nameOf(field), field.Number(), kind)
		}
		addFields(api, message.Messages())
	}
}

func nameOf(descriptor protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(descriptor.FullName()), adminPackage)
}

// all turns a list of descriptors into a slice.
func all[Descriptor any](list interface {
	Len() int
	Get(int) Descriptor
}) []Descriptor {
	descriptors := make([]Descriptor, list.Len())
	for i := range descriptors {
		descriptors[i] = list.Get(i)
	}
	return descriptors
}
