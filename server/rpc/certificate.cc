#include "server/rpc/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>

namespace modcast {
namespace {

// Null if `pem` holds no T. It never asks for a passphrase.
template <typename T>
std::unique_ptr<T, void (*)(T*)> ReadPem(const std::string& pem,
                                         T* (*read)(BIO*, T**, pem_password_cb*,
                                                    void*),
                                         void (*release)(T*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  return {read(text.get(), nullptr, no_passphrase, nullptr), release};
}

}  // namespace

absl::Status CheckCertificate(const std::string& chain,
                              const std::string& key) {
  const auto certificate = ReadPem(chain, PEM_read_bio_X509, X509_free);
  if (!certificate) return Invalid("the certificate is not in PEM");
  const auto secret = ReadPem(key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!secret) return Invalid("the key is not in PEM, or has a passphrase");
  if (X509_check_private_key(certificate.get(), secret.get()) != 1) {
    return Invalid("the key is not that of the first certificate");
  }
  return absl::OkStatus();
}

}  // namespace modcast
