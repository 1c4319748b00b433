# Helpers for every rule below. A rule's id starts with its category.
utils:
  # Searching every top-level neighbour for each variable would take quadratic time.
  local:
    not: {inside: {kind: program}}
  literal:
    any:
      - kind: string
      - kind: number
      - {kind: template_string, not: {has: {kind: template_substitution}}}
  harmless:
    any:
      - matches: literal
      - {kind: identifier, regex: '^([A-Z][A-Z0-9_]+|__dirname|__filename)$|(?i)placeholders?$'}
      - {kind: member_expression, regex: '\.(length|execPath)$'}
      - kind: call_expression
        has: {field: function, regex: '(?i)(escape|quote|sanitiz)\w*$|^(Number|parseInt|parseFloat)$'}
      - {kind: call_expression, regex: '["'']\?["'']\)\s*\.join\('}
  concatenation:
    kind: binary_expression
    has: {field: operator, regex: '^\+$'}
  built:
    any:
      - kind: template_string
        has: {kind: template_substitution, has: {nthChild: 1, not: {matches: harmless}}}
      - matches: concatenation
        has:
          stopBy: {not: {matches: concatenation}}
          not: {any: [{matches: concatenation}, {matches: harmless}, {kind: comment}, {kind: template_string}]}
          nthChild: n
      - matches: concatenation
        has: {stopBy: {not: {matches: concatenation}}, kind: template_string, matches: built}
  built-variable:
    kind: identifier
    pattern: $BUILT
    inside:
      stopBy: {any: [{kind: function_declaration}, {kind: method_definition}]}
      all:
        - not: {any: [{kind: function_declaration}, {kind: method_definition}]}
        - follows:
            stopBy: end
            has:
              kind: variable_declarator
              all: [{has: {field: name, pattern: $BUILT}}, {has: {field: value, matches: built}}]
  cleaned:
    inside:
      stopBy: {regex: ';$'}
      kind: call_expression
      has: {field: function, regex: '(?i)(basename|escape|quote|sanitiz)\w*$|^(Number|parseInt)$'}
  request:
    kind: member_expression
    regex: '^(req|request|ctx|ctx\.request)\.(query|params|body|headers|cookies|url|path|originalUrl)$|\bsearchParams\.get$'
    not: {matches: cleaned}
  request-variable:
    kind: identifier
    pattern: $INPUT
    not: {matches: cleaned}
    inside:
      stopBy: end
      all:
        - matches: local
        - follows:
            stopBy: end
            has:
              kind: variable_declarator
              all:
                - has: {field: name, any: [{pattern: $INPUT}, {has: {stopBy: end, pattern: $INPUT}}]}
                - has: {stopBy: end, matches: request}
  input:
    any: [{matches: request}, {matches: request-variable}]
  holds-input:
    any: [{matches: input}, {has: {stopBy: end, matches: input}}]
  tainted:
    any:
      - matches: holds-input
      - kind: identifier
        pattern: $DERIVED
        inside:
          stopBy: end
          all:
            - matches: local
            - follows:
                stopBy: end
                has:
                  kind: variable_declarator
                  all: [{has: {field: name, pattern: $DERIVED}}, {has: {field: value, matches: holds-input}}]
  dynamic:
    any: [{matches: built}, {matches: built-variable}, {matches: tainted}]
  built-sql:
    any: [{kind: template_string}, {kind: binary_expression}]
    regex: '(?s)^.\s*(SELECT\s.+\sFROM\s|INSERT\s+INTO\s|UPDATE\s.+\sSET\s|DELETE\s+FROM\s|DROP\s+TABLE\s|(WHERE|AND|OR)\s+[\w.]+\s*(=|LIKE\s)|(?i:select\s.+\sfrom\s.+\swhere\s|select\s+\*\s+from\s|insert\s+into\s.+values|update\s+\w+\s+set\s|delete\s+from\s+\w+\s+where\s))'
    all:
      # A tagged template binds its values; of a chain of `+`, only the whole is reported.
      - not: {inside: {any: [{kind: call_expression}, {matches: concatenation}]}}
      - matches: built
  # A query builder joins clauses of its own, and leaves a marker such as `$1`, `?` or `{{id}}` for each value.
  binds-its-values:
    kind: template_string
    regex: '(?i)([=<>]|\b(like|between|in))[\s(]*(\$\d|\?|[:@]\w|\{\{?\w)'
    not:
      any:
        - regex: '(?i)([=<>''%]|\b(like|between|in|values|order\s+by))[\s(]*\$\{'
        - has: {kind: template_substitution, has: {matches: tainted}}
  shell-call:
    kind: call_expression
    has:
      field: function
      regex: '^((child_?[pP]rocess|cp|shell(js)?|require\(.(node:)?child_process.\))\.)?exec(Sync|Async|Promise|aCommand)?$'
---
id: command-injection.shell
severity: error
message: A shell runs a command that is built from a variable.
rule:
  matches: shell-call
  has: {field: arguments, has: {nthChild: 1, matches: dynamic}}
---
id: command-injection.variable
severity: warning
message: A shell runs whatever this variable holds.
rule:
  matches: shell-call
  has:
    field: arguments
    has:
      nthChild: 1
      any: [{kind: identifier}, {kind: member_expression}]
      not: {any: [{matches: harmless}, {matches: dynamic}]}
---
id: command-injection.spawn
severity: error
message: A shell is given arguments that are built from a variable.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '(^|\.)(spawn|execFile|execa)(Sync)?$'}
    - has:
        field: arguments
        any:
          - all:
              - has: {kind: object, has: {kind: pair, regex: '^shell\s*:\s*true$'}}
              - has: {any: [{matches: dynamic}, {kind: array, has: {matches: built}}]}
          - regex: '^\(\s*.(/\w+/)*(ba|z|da)?sh.\s*,\s*\[\s*.-c.'
            has: {kind: array, has: {nthChild: 2, not: {matches: harmless}}}
---
id: sql-injection.built
severity: error
message: An SQL statement is built from a variable.
rule:
  matches: built-sql
  not: {matches: binds-its-values}
---
id: sql-injection.fragments
severity: warning
message: An SQL statement binds its values, but takes other parts from variables.
rule:
  all: [{matches: built-sql}, {matches: binds-its-values}]
---
id: code-injection.eval
severity: error
message: A value that is not a constant is run as code.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: '^((window|global|globalThis)\.)?eval$|^vm\.(runIn\w*Context|compileFunction)$'}
        - has: {field: arguments, has: {nthChild: 1, not: {matches: literal}}}
    - any:
        - {kind: new_expression, has: {field: constructor, regex: '^(Function|vm\.Script)$'}}
        - {kind: call_expression, has: {field: function, regex: '^Function$'}}
      has: {field: arguments, has: {nthChild: n, not: {any: [{matches: literal}, {kind: object}, {kind: comment}]}}}
---
id: path-traversal.request
severity: error
message: A file's path comes from the request, unchecked.
rule:
  kind: call_expression
  all:
    - has:
        field: function
        regex: '(^|\.)((read|write|append)File(Sync)?|create(Read|Write)Stream|(unlink|readdir)(Sync)?|sendFile)$|^res\.download$|^fs\w*\.(promises\.)?(rm|open)(Sync)?$'
    - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
  not:
    any:
      - has: {field: arguments, has: {kind: object, regex: '\broot\b'}}
      - inside:
          stopBy: end
          any:
            - follows: {stopBy: end, kind: if_statement, has: {field: condition, regex: '\.(startsWith|includes|test|has)\('}}
            - {kind: if_statement, has: {field: condition, regex: '\.(startsWith|includes|test|has)\('}}
---
id: unsafe-deserialization.functions
severity: error
message: This deserialiser revives functions, so its input can run code.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '(^|\.)unserialize$|^funcster\.deepDeserialize$|^cryo\.parse$'}
    - has: {field: arguments, has: {nthChild: 1, not: {matches: literal}}}
---
id: tls-verification.off
severity: error
message: Certificates are not verified.
rule:
  any:
    - {kind: pair, regex: '^.?(rejectUnauthorized|strictSSL).?\s*:\s*false$'}
    - {kind: assignment_expression, regex: '\.rejectUnauthorized\s*=\s*false$|NODE_TLS_REJECT_UNAUTHORIZED\W*=\s*.?0.?$'}
