"""gRPC and protobuf. Everything outside this package sees the dataclasses in `protocol`."""
