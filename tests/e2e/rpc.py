"""A gRPC client that knows the API only by reflection, and a relay that watches calls."""

import functools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

# The tests fork only to execute other programs. This must be set before the import.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from tests.e2e.harness import TIMEOUT

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
]


class Client:
    def __init__(self, server, *options):
        self.channel = grpc.insecure_channel(server.address, [*_OPTIONS, *options])
        self.headers = [("authorization", f"Bearer {server.token}")]

        def with_token(*method, **options):
            start = self.channel.stream_stream(*method, **options)
            return functools.partial(start, metadata=self.headers)

        database = ProtoReflectionDescriptorDatabase(SimpleNamespace(stream_stream=with_token))
        self._pool = descriptor_pool.DescriptorPool(database)
        #: Every method but those of gRPC's own services, by name.
        self.methods = {
            method.name: method
            for service in database.get_services()
            if not service.startswith("grpc.")
            for method in self._pool.FindServiceByName(service).methods
        }

    def stream(self, method_name, /, headers=None, **fields):
        """Start a call of any kind, and return an iterator over its answers."""
        method = self.methods[method_name]
        request = message_factory.GetMessageClass(method.input_type)(**fields)
        start = self.channel.unary_stream(
            f"/{method.containing_service.full_name}/{method.name}",
            type(request).SerializeToString,
            message_factory.GetMessageClass(method.output_type).FromString,
        )
        metadata = self.headers if headers is None else headers
        return start(request, metadata=metadata, timeout=TIMEOUT)

    def call(self, method_name, /, **fields):
        (answer,) = self.stream(method_name, **fields)
        return answer

    def failure(self, method_name, /, **fields):
        """Return "CODE: message" for a call that must fail."""
        with pytest.raises(grpc.RpcError) as caught:
            list(self.stream(method_name, **fields))
        return f"{caught.value.code().name}: {caught.value.details()}"

    def health(self, service=""):
        request = health_pb2.HealthCheckRequest(service=service)
        answer = health_pb2_grpc.HealthStub(self.channel).Check(request, timeout=TIMEOUT)
        return answer.ServingStatus.Name(answer.status)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.channel.close()


class Relay(grpc.GenericRpcHandler):
    """Stands in for a server, as far as a `Host` can tell, and hands each call on to it."""

    def __init__(self, server):
        self.token_file = server.token_file
        #: The method of each call so far.
        self.calls = []
        #: The bytes that GetSource has answered with.
        self.downloaded = 0
        #: Is given each call's method, before the call goes on.
        self.before = lambda method: None
        #: Is given each method and the number of its answer. False cuts the call.
        self.passes = lambda method, number: True
        self._lock = threading.Lock()
        self._channel = grpc.insecure_channel(server.address, _OPTIONS)
        self._server = grpc.server(ThreadPoolExecutor(64), [self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def service(self, details):
        method = details.method.rpartition("/")[2]
        headers = [pair for pair in details.invocation_metadata if pair[0] == "authorization"]

        def relay(requests, context):
            self.calls.append(method)
            self.before(method)
            answers = self._channel.stream_stream(details.method)(requests, metadata=headers)
            context.add_callback(answers.cancel)
            try:
                for number, answer in enumerate(answers):
                    if not self.passes(method, number):
                        context.abort(grpc.StatusCode.UNAVAILABLE, "cut")
                    with self._lock:
                        self.downloaded += len(answer) if method == "GetSource" else 0
                    yield answer
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(relay)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._server.stop(grace=None).wait()
        self._channel.close()
