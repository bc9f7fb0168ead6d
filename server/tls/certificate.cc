#include "server/tls/certificate.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <ctime>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/times.h"
#include "server/log/log.h"
#include "server/net/ip_address.h"
#include "server/net/owned.h"

namespace modcast {
namespace {

// What TLS libraries ask for: RSA of 2,048 bits has this many.
constexpr int kLeastSecurityBits = 112;
// For clients whose clocks are behind.
constexpr absl::Duration kBackdating = absl::Hours(24);

int NoPassphrase(char*, int, int, void*) { return -1; }

// `text` without what editors add to its lines.
Owned<BIO, BIO_free> OpenPem(absl::string_view text) {
  Owned<BIO, BIO_free> pem(BIO_new(BIO_s_mem()));
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    BIO_puts(pem.get(), absl::StrCat(Trim(line), "\n").c_str());
  }
  return pem;
}

std::string WritePem(auto write) {
  const Owned<BIO, BIO_free> pem(BIO_new(BIO_s_mem()));
  write(pem.get());
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(pem.get(), &data);
  return {data, size};
}

}  // namespace

absl::StatusOr<Certificate> Certificate::Parse(absl::string_view chain,
                                               absl::string_view key) {
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  Certificate result;
  const auto pem = OpenPem(chain);
  while (X509* next =
             PEM_read_bio_X509(pem.get(), nullptr, NoPassphrase, nullptr)) {
    result.chain_.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Invalid("a certificate is cut short, or damaged");
  }
  if (result.chain_.empty()) return Invalid("the certificate is not in PEM");
  result.key_.reset(PEM_read_bio_PrivateKey(OpenPem(key).get(), nullptr,
                                            NoPassphrase, nullptr),
                    EVP_PKEY_free);
  if (!result.key_)
    return Invalid("the key is not in PEM, or has a passphrase");
  if (X509_check_private_key(result.leaf(), result.key()) != 1) {
    return Invalid("the key is not that of the first certificate");
  }
  if (EVP_PKEY_get_security_bits(result.key()) < kLeastSecurityBits) {
    return Invalid("the key is too short for TLS");
  }
  if (result.expires() < absl::Now()) {
    return Invalid("the certificate expired at ", FormatUtc(result.expires()));
  }
  return result;
}

absl::StatusOr<Certificate> Certificate::Make(const std::string& title,
                                              absl::Duration life,
                                              std::vector<Extension> extensions,
                                              const Certificate* issuer) {
  Certificate result;
  result.key_.reset(EVP_EC_gen("P-256"), EVP_PKEY_free);
  X509* made = result.chain_.emplace_back(X509_new(), X509_free).get();
  if (issuer == nullptr) issuer = &result;
  const Owned<BIGNUM, BN_free> serial(BN_new());
  const absl::Time now = absl::Now();
  bool ok =
      X509_set_version(made, X509_VERSION_3) &&
      X509_set_pubkey(made, result.key()) &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) &&
      ASN1_TIME_set(X509_getm_notBefore(made),
                    absl::ToTimeT(now - kBackdating)) &&
      ASN1_TIME_set(X509_getm_notAfter(made), absl::ToTimeT(now + life)) &&
      X509_NAME_add_entry_by_NID(
          X509_get_subject_name(made), NID_commonName, MBSTRING_UTF8,
          reinterpret_cast<const unsigned char*>(title.c_str()), -1, -1, 0) &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer->leaf()));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer->leaf(), made, nullptr, nullptr, 0);
  extensions.push_back({NID_subject_key_identifier, "hash"});
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str()));
    ok = ok && extension && X509_add_ext(made, extension.get(), -1);
  }
  if (ok && X509_sign(made, issuer->key(), EVP_sha256()) > 0) return result;
  return absl::InternalError(
      absl::StrCat("cannot make a certificate: ",
                   ERR_error_string(ERR_get_error(), nullptr)));
}

absl::StatusOr<Certificate> Certificate::NewAuthority(const std::string& title,
                                                      absl::Duration life) {
  return Make(title, life,
              {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
               {NID_key_usage, "critical,keyCertSign"}},
              /*issuer=*/nullptr);
}

absl::StatusOr<Certificate> Certificate::Issue(
    const std::vector<std::string>& names, absl::Duration life) const {
  const auto labelled = [](std::string* out, const std::string& name) {
    absl::StrAppend(out, IpAddress::Parse(name) ? "IP:" : "DNS:", name);
  };
  return Make("server", life,
              {{NID_basic_constraints, "critical,CA:FALSE"},
               {NID_key_usage, "critical,digitalSignature"},
               {NID_ext_key_usage, "serverAuth"},
               {NID_authority_key_identifier, "keyid"},
               {NID_subject_alt_name, absl::StrJoin(names, ",", labelled)}},
              this);
}

bool Certificate::IsSignedBy(const Certificate& authority) const {
  return X509_verify(leaf(), authority.key()) == 1;
}

bool Certificate::IsFor(const std::string& name) const {
  return (IpAddress::Parse(name)
              ? X509_check_ip_asc(leaf(), name.c_str(), 0)
              : X509_check_host(leaf(), name.data(), name.size(), 0,
                                nullptr)) == 1;
}

absl::Time Certificate::expires() const {
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(leaf()), &time);
  return absl::FromTM(time, absl::UTCTimeZone());
}

std::string Certificate::ChainPem() const {
  return WritePem([this](BIO* out) {
    for (const auto& each : chain_) PEM_write_bio_X509(out, each.get());
  });
}

std::string Certificate::SecretPem() const {
  return WritePem([this](BIO* out) {
           PEM_write_bio_PrivateKey(out, key(), nullptr, nullptr, 0, nullptr,
                                    nullptr);
         }) +
         ChainPem();
}

absl::StatusOr<CertificateKeeper> CertificateKeeper::Open(Source source) {
  ASSIGN_OR_RETURN(Certificate first, source());
  return CertificateKeeper(std::move(source), std::move(first));
}

void CertificateKeeper::Refresh(
    const std::function<absl::Status(const Certificate&)>& use) {
  if (absl::Now() < next_look_) return;
  const absl::Status outcome = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Certificate found, source_());
    if (found.ChainPem() == current_.ChainPem()) return absl::OkStatus();
    RETURN_IF_ERROR(use(found));
    current_ = std::move(found);
    LogInfo("loaded a new certificate",
            {{"expires", FormatUtc(current_.expires())}});
    return absl::OkStatus();
  }();
  if (std::exchange(last_outcome_, outcome) != outcome && !outcome.ok()) {
    LogError("keeping the old certificate",
             {{"reason", std::string(outcome.message())}});
  }
  next_look_ = absl::Now() + absl::Seconds(1);
}

}  // namespace modcast
