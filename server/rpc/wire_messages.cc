#include "server/rpc/wire_messages.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/slice.h>

#include <array>
#include <utility>

namespace modcast {

absl::Status ParseWire(const grpc::ByteBuffer& wire,
                       google::protobuf::MessageLite& message) {
  grpc::Slice whole;
  if (wire.DumpToSingleSlice(&whole).ok() &&
      message.ParseFromArray(whole.begin(), static_cast<int>(whole.size()))) {
    return absl::OkStatus();
  }
  return Invalid("the request is not a ", message.GetTypeName());
}

grpc::ByteBuffer ToWire(const google::protobuf::MessageLite& message) {
  const grpc::Slice bytes(message.SerializeAsString());
  return {&bytes, 1};
}

grpc::ByteBuffer MessageOfBytes(int field,
                                std::shared_ptr<const std::string> bytes) {
  using google::protobuf::io::CodedOutputStream;
  using Owner = std::shared_ptr<const std::string>;
  constexpr uint32_t kLengthDelimited = 2;
  std::array<uint8_t, 16> head;  // Two varints.
  uint8_t* end = CodedOutputStream::WriteTagToArray(
      field << 3 | kLengthDelimited, head.data());
  end = CodedOutputStream::WriteVarint64ToArray(bytes->size(), end);
  const std::string& body = *bytes;
  const std::array slices = {
      grpc::Slice(head.data(), end - head.data()),
      grpc::Slice(
          const_cast<char*>(body.data()), body.size(),
          [](void* owner) { delete static_cast<Owner*>(owner); },
          new Owner(std::move(bytes)))};
  return {slices.data(), slices.size()};
}

}  // namespace modcast
