# Helpers for every rule below. A rule's id starts with its category.
utils:
  # Searching every top-level neighbour for each variable would take quadratic time.
  local:
    not: {kind: function_definition}
  cleaned:
    inside:
      stopBy: {kind: block}
      kind: call
      has: {field: function, regex: '(basename|secure_filename|safe_join|quote)$|^int$'}
  request:
    kind: attribute
    regex: '^(self\.|flask\.)?request\.(args|form|values|json|get_json|cookies|headers|GET|POST|query_params|path_params)$'
    not: {matches: cleaned}
  input:
    any:
      - matches: request
      - kind: identifier
        pattern: $INPUT
        not: {matches: cleaned}
        inside:
          stopBy: {kind: function_definition}
          all:
            - matches: local
            - follows:
                stopBy: end
                has:
                  kind: assignment
                  all: [{has: {field: left, pattern: $INPUT}}, {has: {stopBy: end, matches: request}}]
  tainted:
    any:
      - matches: input
      - has: {stopBy: end, matches: input}
      - kind: identifier
        pattern: $DERIVED
        inside:
          stopBy: {kind: function_definition}
          all:
            - matches: local
            - follows:
                stopBy: end
                has:
                  kind: assignment
                  all: [{has: {field: left, pattern: $DERIVED}}, {has: {field: right, has: {stopBy: end, matches: input}}}]
---
id: command-injection.asyncio
severity: error
message: A shell runs a command that is not a constant.
rule:
  kind: call
  all:
    - has: {field: function, regex: '(^|\.)create_subprocess_shell$'}
    - has: {field: arguments, has: {nthChild: 1, any: [{not: {kind: string}}, {has: {kind: interpolation}}]}}
---
id: code-injection.template
severity: error
message: Text from the request is run as a template.
rule:
  kind: call
  all:
    - has: {field: function, regex: '(^|\.)(render_template_string|from_string)$'}
    - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
---
id: path-traversal.request
severity: error
message: A file's path comes from the request, unchecked.
rule:
  kind: call
  all:
    - has: {field: function, regex: '^(open|(flask\.)?send_file|FileResponse|os\.(remove|unlink|listdir)|shutil\.rmtree)$'}
    - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
  not:
    inside:
      stopBy: {kind: function_definition}
      all:
        - matches: local
        - follows: {stopBy: end, kind: if_statement, has: {field: condition, regex: '(startswith|is_relative_to|commonpath|match)\(|\bin\b'}}
---
id: tls-verification.off
severity: error
message: Certificates are not verified.
rule:
  any: [{kind: assignment}, {kind: keyword_argument}]
  regex: '^([\w.]+\.verify_mode|cert_reqs)\s*=\s*(ssl\.)?CERT_NONE$|^\w*session\.verify\s*=\s*False$'
