package ctl

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	_ "google.golang.org/protobuf/types/known/timestamppb" // The API's one import.

	"sharder/test/e2e/harness"
)

const adminService = "sharder.admin.v1.AdminService"

// stranger is a gRPC client that knows only what reflection tells it.
type stranger struct {
	t          *testing.T
	ctx        context.Context
	connection *grpc.ClientConn
	service    protoreflect.ServiceDescriptor
}

func connect(t *testing.T, address string) stranger {
	// A fixed window keeps the transport from buffering for a reader that has stopped.
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithInitialWindowSize(1<<16), grpc.WithNoProxy())
	harness.Must(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Timeout)
	t.Cleanup(cancel)

	mirror, err := reflection.NewServerReflectionClient(connection).ServerReflectionInfo(ctx)
	harness.Must(t, err)
	harness.Must(t, mirror.Send(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: adminService}}))
	reply, err := mirror.Recv()
	harness.Must(t, err)
	harness.Must(t, mirror.CloseSend())
	var description descriptorpb.FileDescriptorProto
	harness.Must(t, proto.Unmarshal(reply.GetFileDescriptorResponse().GetFileDescriptorProto()[0], &description))
	file, err := protodesc.NewFile(&description, protoregistry.GlobalFiles)
	harness.Must(t, err)
	return stranger{t, ctx, connection, file.Services().Get(0)}
}

// call sends a request, written in JSON. Each call of the result reads one response.
func (s stranger) call(name, request string) func(response any) error {
	method := s.service.Methods().ByName(protoreflect.Name(name))
	input := dynamicpb.NewMessage(method.Input())
	harness.Must(s.t, protojson.Unmarshal([]byte(request), input))
	stream, err := s.connection.NewStream(s.ctx, &grpc.StreamDesc{ServerStreams: method.IsStreamingServer()}, "/"+adminService+"/"+name)
	harness.Must(s.t, err)
	harness.Must(s.t, stream.SendMsg(input))
	harness.Must(s.t, stream.CloseSend())
	return func(response any) error {
		output := dynamicpb.NewMessage(method.Output())
		if err := stream.RecvMsg(output); err != nil {
			return err
		}
		return json.Unmarshal([]byte(protojson.Format(output)), response)
	}
}

func TestAnyGRPCClientCanUseTheAPI(t *testing.T) {
	_, sharderctl := shared(t)
	client := connect(t, sharderctl.AdminAddress)
	for _, service := range []string{"", adminService} {
		reply, err := health.NewHealthClient(client.connection).Check(client.ctx, &health.HealthCheckRequest{Service: service})
		harness.Must(t, err)
		expect(t, reply.Status, health.HealthCheckResponse_SERVING)
	}
	var info struct{ Leading bool }
	harness.Must(t, client.call("GetInfo", "{}")(&info))
	expect(t, info.Leading, true)

	err := client.call("GetStatus", `{"ring": "\u001b[2J`+strings.Repeat("x", 100_000)+`"}`)(nil)
	harness.Must(t, harness.Contains(err.Error(), "NotFound", `\x1b[2J`))
}

func slowReaderIsToldWhatItLost(t *testing.T, cp *harness.ControlPlane) {
	sharderctl := ctl{t, cp.StartSharder(t)}
	ring := cp.NewRing(t, "")
	join(t, cp, ring, "a")
	sharderctl.settle(ring)
	var batch struct {
		Lost   int
		Events []struct{ Object string }
	}
	client := connect(t, sharderctl.AdminAddress)
	read, neverReads := client.call("StreamEvents", "{}"), client.call("StreamEvents", "{}")
	harness.Must(t, read(&batch))
	harness.Must(t, neverReads(&batch))

	// More than the backlog and the connection's window hold together.
	const objects = 1600
	ring.CreateObjects(strings.Repeat("x", 240), objects)
	sharderctl.settle(ring)

	got, lost := 0, 0
	for got+lost < objects {
		batch.Lost, batch.Events = 0, nil
		harness.Must(t, read(&batch))
		got, lost = got+len(batch.Events), lost+batch.Lost
	}
	expect(t, got+lost, objects)
	if lost == 0 {
		t.Error("the sharder kept every event for a reader that had stopped")
	}
	sharderctl.Stop()
}

// refusedWithoutCertificate is a check that a client that trusts ca, and shows nothing, gets no answer.
func refusedWithoutCertificate(t *testing.T, address string, ca *harness.CA) error {
	connection, err := grpc.NewClient(address, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(ca.Pool(), "")))
	harness.Must(t, err)
	defer func() { _ = connection.Close() }()
	_, err = health.NewHealthClient(connection).Check(t.Context(), &health.HealthCheckRequest{})
	return harness.Equal(status.Code(err), codes.Unavailable)
}
