// Conversions for version v1, which install_test.sh adds to the template's controller.cc.

absl::StatusOr<v1alpha1::Policy> ConvertFromV1(const v1::Policy& input) {
  v1alpha1::Policy output{.spec = {.text = input.spec.body}};
  if (input.status.is_null()) return output;
  TRIMTAB_ASSIGN_OR_RETURN(output.status,
                           trimtab::FromJson<v1alpha1::PolicyStatus>(input.status.Dump()));
  return output;
}

absl::StatusOr<v1::Policy> ConvertToV1(const v1alpha1::Policy& input) {
  v1::Policy output{.spec = {.body = input.spec.text}};
  TRIMTAB_ASSIGN_OR_RETURN(output.status, trimtab::ToJsonValue(input.status));
  return output;
}
