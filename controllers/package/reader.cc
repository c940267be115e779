// Reads a package from a manifest file or a directory.

#include <openssl/evp.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "package.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/yaml.h"

namespace trimtab::package {
namespace {

namespace fs = std::filesystem;

bool IsManifest(const fs::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  return extension == ".yaml" || extension == ".yml" || extension == ".json";
}

bool ContainsKeyRecursively(const Json& json, std::string_view key) {
  return json.contains(key) ||
         std::ranges::any_of(
             json.AsMap(),
             [&](auto& member) { return ContainsKeyRecursively(member.second, key); }) ||
         std::ranges::any_of(json.AsArray(), [&](const Json& element) {
           return ContainsKeyRecursively(element, key);
         });
}

// Accumulates the documents of a package's files in `package`, and their errors in `errors`.
class PackageReader {
 public:
  // Returns the documents in `file`. Reports parse errors, and also "//" comments, which YAML
  // lacks: such a line parses as a key if it has a colon.
  std::vector<YamlDocument> ParseFile(const fs::path& file, const std::string& display_path) {
    absl::StatusOr<std::string> text = ReadFile(file);
    if (text.ok() && (bytes_read_ += text->size()) > kMaxUnpackedBytes) {
      text = absl::InvalidArgumentError(StrCat("the package's files are larger than the limit of ",
                                               kMaxUnpackedBytes >> 20, " MiB"));
    }
    absl::StatusOr<std::vector<YamlDocument>> documents =
        text.ok() ? ParseYamlDocuments(*text) : text.status();
    if (!documents.ok()) errors.push_back(StrCat(display_path, ": ", documents.status().message()));
    int line_number = 0;
    for (absl::string_view line : absl::StrSplit(text.value_or(std::string()), '\n')) {
      ++line_number;
      line = absl::StripLeadingAsciiWhitespace(line);
      if (!ToStdStringView(line).starts_with("//")) continue;
      const auto is_key = [&](const YamlDocument& document) {
        return ContainsKeyRecursively(document.value,
                                      ToStdStringView(line.substr(0, line.find(':'))));
      };
      if (documents.ok() && std::ranges::none_of(*documents, is_key))
        continue;  // The line is inside a string.
      errors.push_back(StrCat(display_path, ":", line_number,
                              ": // does not start a comment in YAML; start the line with #"));
    }
    return documents.ok() ? FlattenLists(*std::move(documents)) : std::vector<YamlDocument>();
  }

  void AddFile(const fs::path& file, const std::string& display_path) {
    for (auto& [json, line] : ParseFile(file, display_path))
      package.documents.push_back({std::move(json), StrCat(display_path, ":", line)});
  }

  // Adds the manifests under `directory` recursively. Skips hidden entries, and directories that
  // were already visited through a symbolic link.
  void AddDirectory(const fs::path& root, const fs::path& directory) {
    std::error_code error;
    if (!visited_directories_.insert(fs::weakly_canonical(directory, error)).second) return;
    std::vector<fs::path> entries(fs::directory_iterator(directory, error),
                                  fs::directory_iterator());
    if (error) errors.push_back(StrCat(directory.string(), ": ", error.message()));
    std::ranges::sort(entries);
    for (const fs::path& entry : entries) {
      if (entry.filename().string().starts_with('.')) continue;
      if (fs::is_directory(entry, error)) {
        AddDirectory(root, entry);
      } else if (IsManifest(entry)) {
        AddFile(entry, entry.lexically_relative(root));
      }
    }
  }

  // Reads the Kappital layout: metadata.yaml, and the directories manifests/ and operator/.
  void AddKappitalPackage(const fs::path& root) {
    const std::vector<YamlDocument> documents = ParseFile(root / "metadata.yaml", "metadata.yaml");
    const Json metadata = documents.empty() ? Json() : documents[0].value;
    const auto get_string = [&](std::string_view key, bool is_required) {
      if (metadata[key].is_null() ? is_required : !metadata[key].is_string()) {
        errors.push_back(StrCat(
            "metadata.yaml: ", key,
            metadata[key].is_null() ? " is missing" : " must be a string; put it in quotes"));
      }
      return metadata[key].AsString();
    };
    package.name = get_string("name", /*is_required=*/true);
    package.version = get_string("version", /*is_required=*/true);
    package.min_kube_version = get_string("minKubeVersion", /*is_required=*/false);
    for (const char* directory : {"manifests", "operator"}) {
      if (fs::exists(root / directory)) AddDirectory(root, root / directory);
    }
  }

  Package package;
  std::vector<std::string> errors;

 private:
  size_t bytes_read_ = 0;
  std::set<fs::path> visited_directories_;
};

// Sets the name, and the version if `stem` has one, as in "cnpg-1.30.0" or "cert-manager-v1.2".
void InferNameAndVersion(const std::string& stem, Package& package) {
  size_t dash_index = stem.find('-');
  for (; dash_index != std::string::npos; dash_index = stem.find('-', dash_index + 1)) {
    const std::string suffix = stem.substr(dash_index + (stem[dash_index + 1] == 'v' ? 2 : 1));
    const size_t digit_count = suffix.find_first_not_of("0123456789");
    if (digit_count > 0 && digit_count != std::string::npos && suffix[digit_count] == '.') break;
  }
  package.name = absl::AsciiStrToLower(stem.substr(0, dash_index));
  package.is_name_inferred = true;
  if (dash_index != std::string::npos) package.version = stem.substr(dash_index + 1);
}

// Hashes the Secrets in `text` for the checksum version. The version is public, so PBKDF2 makes it
// slow to brute-force Secret values from it.
std::string DeriveSecretsHash(const std::string& text) {
  constexpr int kIterationCount = 600'000;
  std::array<unsigned char, 16> key{};
  PKCS5_PBKDF2_HMAC(text.data(), static_cast<int>(text.size()), nullptr, 0, kIterationCount,
                    EVP_sha256(), key.size(), key.data());
  return {key.begin(), key.end()};
}

std::string ComputeChecksumVersion(const Package& package) {
  std::string text;
  std::string secrets;
  for (const Document& document : package.documents)
    (document.HasSecretValues() ? secrets : text) += document.json.Dump();
  if (!secrets.empty()) text += DeriveSecretsHash(secrets);
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
  return StrCat("0.0.0-", absl::Hex(checksum, absl::kZeroPad8));
}

}  // namespace

absl::StatusOr<Package> ReadPackage(const std::string& path, const std::string& name,
                                    const std::string& version) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) return absl::NotFoundError(StrCat("cannot read ", path, ": ", error.message()));
  PackageReader reader;
  const fs::path root(path);
  if (!fs::is_directory(status)) {
    InferNameAndVersion(IsManifest(root) ? root.stem() : root.filename(), reader.package);
    reader.AddFile(root, root.filename());
  } else if (fs::exists(root / "metadata.yaml")) {
    reader.AddKappitalPackage(root);
  } else {
    InferNameAndVersion(fs::canonical(root).filename(), reader.package);
    reader.AddDirectory(root, root);
  }
  Package& package = reader.package;
  if (!name.empty()) {
    package.name = name;
    package.is_name_inferred = false;
  }
  if (!version.empty()) package.version = version;
  if (package.version.empty()) package.version = ComputeChecksumVersion(package);
  if (reader.errors.empty() || !package.documents.empty()) {
    reader.errors.append_range(ValidatePackage(package));
  }
  TRIMTAB_RETURN_IF_ERROR(MakeValidationError(path, reader.errors));
  return std::move(package);
}

}  // namespace trimtab::package
