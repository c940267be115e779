#include "trimtab/webhook/server.h"

#include <array>

#include "absl/strings/escaping.h"
#include "conversion.h"
#include "json_patch.h"
#include "route_metrics.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"
#include "trimtab/base/log.h"
#include "trimtab/queue/workers.h"

namespace trimtab {
namespace {

constexpr int kHandlerThreadCount = 8;
constexpr size_t kMaxMessageBytes = 4096;

// Returns the response to a review's request, without the uid.
using ReviewHandler = Json (*)(const Hooks&, const Json& request, const Counter& exception_counter);

absl::Status RunAndCatchExceptions(const Counter& exception_counter,
                                   absl::FunctionRef<absl::Status()> handler) {
  absl::Status status = CatchExceptions([&] { return handler(); }).status();
  if (IsFromException(status)) {
    exception_counter.Add();
    LogError(ToStdStringView(status.message()), {{"stack", GetExceptionStack(status)}});
  }
  return status;
}

std::string SanitizeMessage(const absl::Status& status) {
  return SanitizeUtf8(ToStdStringView(status.message()), kMaxMessageBytes);
}

// Calls `handler`, and converts its status and warnings to an AdmissionResponse.
Json RunAdmissionHandler(const Json& request, const Counter& exception_counter,
                         absl::FunctionRef<absl::Status(Admission&)> handler) {
  Admission admission{.operation = request["operation"].AsString(),
                      .user = request["userInfo"]["username"].AsString(),
                      .dry_run = request["dryRun"].AsBool()};
  for (const Json& group : request["userInfo"]["groups"].AsArray()) {
    admission.groups.push_back(group.AsString());
  }
  const absl::Status status =
      RunAndCatchExceptions(exception_counter, [&] { return handler(admission); });
  Json response = Json::Map{{"allowed", status.ok()}};
  for (const std::string& warning : admission.warnings) {
    response.Mutable("warnings")
        .MutableArray()
        .emplace_back(SanitizeUtf8(warning, kMaxMessageBytes));
  }
  if (status.ok()) return response;
  const int http_status = absl::IsInvalidArgument(status)                           ? 422
                          : absl::IsInternal(status) || absl::IsUnavailable(status) ? 500
                                                                                    : 403;
  response.Mutable("status") =
      Json::Map{{"code", http_status}, {"message", SanitizeMessage(status)}};
  return response;
}

Json HandleValidation(const Hooks& hooks, const Json& request, const Counter& exception_counter) {
  return RunAdmissionHandler(request, exception_counter, [&](Admission& admission) {
    if (admission.operation == "DELETE") {
      return hooks.validate_delete ? hooks.validate_delete(admission, request["oldObject"])
                                   : absl::OkStatus();
    }
    return hooks.validate ? hooks.validate(admission, request["object"], request["oldObject"])
                          : absl::OkStatus();
  });
}

Json HandleDefaulting(const Hooks& hooks, const Json& request, const Counter& exception_counter) {
  const Json& object = request["object"];
  Json::Array patch;
  Json response =
      RunAdmissionHandler(request, exception_counter, [&](Admission& admission) -> absl::Status {
        if (object.is_null()) return absl::OkStatus();
        TRIMTAB_ASSIGN_OR_RETURN(const Hooks::Edit edit, hooks.set_defaults(admission, object));
        patch = webhook_internal::BuildJsonPatch(object, edit.before, edit.after);
        return absl::OkStatus();
      });
  if (!patch.empty()) {
    response.Mutable("patchType") = "JSONPatch";
    response.Mutable("patch") = absl::Base64Escape(Json(std::move(patch)).Dump());
  }
  return response;
}

Json HandleConversion(const Hooks& hooks, const Json& request, const Counter& exception_counter) {
  const std::string& desired_version = request["desiredAPIVersion"].AsString();
  Json::Array converted_objects;
  const absl::Status status = RunAndCatchExceptions(exception_counter, [&]() -> absl::Status {
    for (const Json& object : request["objects"].AsArray()) {
      TRIMTAB_ASSIGN_OR_RETURN(Json result,
                               webhook_internal::ConvertObject(hooks, object, desired_version));
      converted_objects.push_back(std::move(result));
    }
    return absl::OkStatus();
  });
  if (!status.ok()) {
    return Json::Map{
        {"result", Json::Map{{"status", "Failure"}, {"message", SanitizeMessage(status)}}}};
  }
  return Json::Map{{"result", Json::Map{{"status", "Success"}}},
                   {"convertedObjects", std::move(converted_objects)}};
}

// The handler and the metrics of one URL path.
struct Route {
  Hooks hooks;
  std::string review_kind;
  ReviewHandler review_handler;
  webhook_internal::RouteMetrics metrics;
};

ServerResponse HandleReviewRequest(const Route& route, const ServerRequest& http_request) {
  if (http_request.method != "POST")
    return {405, "method not allowed: use POST\n", "text/plain", {{"Allow", "POST"}}};
  if (!http_request.header("content-type").starts_with("application/json")) {
    return {415, "Content-Type must be application/json\n"};
  }
  const absl::StatusOr<Json> parsed_body = Json::Parse(http_request.body);
  if (!parsed_body.ok()) return {400, StrCat(parsed_body.status().message(), "\n")};
  const Json& review = *parsed_body;
  const Json& request = review["request"];
  if (review["kind"].AsString() != route.review_kind || !request["uid"].is_string()) {
    return {400, StrCat("expected kind ", route.review_kind, " with request.uid\n")};
  }
  const std::string key =
      ObjectKey{request["namespace"].AsString(), request["name"].AsString()}.ToString();
  const std::array<LogField, 3> log_fields = {
      {{"processor", route.hooks.name}, {"key", key}, {"review", request["uid"].AsString()}}};
  const LogScope scope(log_fields);
  Json response = route.review_handler(route.hooks, request, route.metrics.exceptions());
  response.Mutable("uid") = request["uid"];
  const Json response_review = Json::Map{{"apiVersion", review["apiVersion"]},
                                         {"kind", review["kind"]},
                                         {"response", std::move(response)}};
  return {200, response_review.Dump(), "application/json"};
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> ServeHooks(const std::vector<Hooks>& hooks,
                                                       std::string address,
                                                       CertificateSource certificate,
                                                       const Metrics& metrics) {
  if (!certificate) return absl::InvalidArgumentError("ServeHooks: certificate must not be null");
  std::map<std::string, Route> routes;
  for (const Hooks& kind_hooks : hooks) {
    const auto add_route = [&](const std::string& prefix, ReviewHandler review_handler) {
      const std::string path = prefix + kind_hooks.name;
      const bool is_conversion = review_handler == HandleConversion;
      routes.insert_or_assign(path, Route{kind_hooks,
                                          is_conversion ? "ConversionReview" : "AdmissionReview",
                                          review_handler,
                                          {metrics, path, is_conversion}});
    };
    if (kind_hooks.validate || kind_hooks.validate_delete)
      add_route("/validate/", HandleValidation);
    if (kind_hooks.set_defaults) add_route("/default/", HandleDefaulting);
    if (!kind_hooks.versions.empty()) add_route("/convert/", HandleConversion);
  }
  return HttpServer::Start(
      {std::move(address), std::move(certificate), kWebhookLimits, kHandlerThreadCount},
      [routes = std::move(routes)](const ServerRequest& request) -> ServerResponse {
        const auto route = routes.find(request.path);
        if (route == routes.end()) return {404, "no such webhook\n"};
        return route->second.metrics.MeasureRequest(
            [&] { return HandleReviewRequest(route->second, request); });
      });
}

}  // namespace trimtab
