# Helpers for every rule below. A rule's id starts with its category.
utils:
  # Searching every top-level neighbour for each variable would take quadratic time.
  local:
    not: {inside: {kind: source_file}}
  literal:
    any: [{kind: interpreted_string_literal}, {kind: raw_string_literal}, {kind: int_literal}]
  harmless:
    any:
      - matches: literal
      - {kind: identifier, regex: '(?i)placeholders?$'}
      - kind: identifier
        pattern: $CONSTANT
        inside:
          stopBy: end
          has: {kind: const_declaration, has: {kind: const_spec, has: {field: name, pattern: $CONSTANT}}}
      - {kind: call_expression, regex: '^(strconv\.(Itoa|FormatInt)|[\w.]*(Quote|Escape|Sanitize)\w*)\(|(?i)^strings\.Join\(placeholders'}
  concatenation:
    kind: binary_expression
    has: {field: operator, regex: '^\+$'}
  built:
    matches: concatenation
    has:
      stopBy: {not: {matches: concatenation}}
      nthChild: n
      not: {any: [{matches: concatenation}, {matches: harmless}, {kind: comment}]}
  cleaned:
    inside:
      stopBy: {kind: block}
      kind: call_expression
      has: {field: function, regex: '^(filepath|path)\.Base$|^strconv\.|(?i)securejoin|sanitize'}
  request:
    kind: selector_expression
    regex: '^(r|req|request)\.(URL|Body|Form|PostForm|Header|FormValue|PostFormValue|PathValue)$|^(c|ctx)\.(Param|Query|QueryParam|PostForm|FormValue)$|^(mux\.Vars|chi\.URLParam)$'
    not: {matches: cleaned}
  assignment:
    any: [{kind: short_var_declaration}, {kind: assignment_statement}]
  input:
    any:
      - matches: request
      - kind: identifier
        pattern: $INPUT
        not: {matches: cleaned}
        inside:
          stopBy: {kind: function_declaration}
          all:
            - matches: local
            - follows:
                stopBy: end
                matches: assignment
                all:
                  - has: {field: left, has: {nthChild: 1, pattern: $INPUT}}
                  - has: {stopBy: end, matches: request}
  tainted:
    any:
      - matches: input
      - has: {stopBy: end, matches: input}
      - kind: identifier
        pattern: $DERIVED
        inside:
          stopBy: {kind: function_declaration}
          all:
            - matches: local
            - follows:
                stopBy: end
                matches: assignment
                all:
                  - has: {field: left, has: {nthChild: 1, pattern: $DERIVED}}
                  - has: {field: right, has: {stopBy: end, matches: input}}
  sql:
    regex: '(?s)^.\s*(SELECT\s.+\sFROM\s|INSERT\s+INTO\s|UPDATE\s.+\sSET\s|DELETE\s+FROM\s|DROP\s+TABLE\s|(WHERE|AND|OR)\s+[\w.]+\s*(=|LIKE\s)|(?i:select\s.+\sfrom\s.+\swhere\s|select\s+\*\s+from\s|insert\s+into\s.+values|update\s+\w+\s+set\s|delete\s+from\s+\w+\s+where\s))'
---
id: command-injection.shell
severity: error
message: A shell runs a command that is not a constant.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '^exec\.Command(Context)?$'}
    - has:
        field: arguments
        regex: '"(/\w+)*/?((ba|z|da)?sh|cmd(\.exe)?|powershell)"\s*,'
        has:
          nthChild: n
          not: {any: [{matches: harmless}, {kind: comment}]}
          follows: {stopBy: {nthChild: n}, regex: '^"(-l?c|/[cC]|-Command)"$'}
---
id: command-injection.program
severity: error
message: The request chooses which program runs.
rule:
  kind: call_expression
  any:
    - all: [{has: {field: function, regex: '^exec\.Command$'}}, {has: {field: arguments, has: {nthChild: 1, matches: tainted}}}]
    - all: [{has: {field: function, regex: '^exec\.CommandContext$'}}, {has: {field: arguments, has: {nthChild: 2, matches: tainted}}}]
---
id: sql-injection.built
severity: error
message: An SQL statement is built from a variable.
rule:
  any:
    - kind: binary_expression
      all: [{matches: sql}, {not: {inside: {matches: concatenation}}}, {matches: built}]
    - kind: call_expression
      all:
        - has: {field: function, regex: '^fmt\.Sprintf$'}
        - has: {field: arguments, has: {nthChild: 1, matches: sql, regex: '%[svq]'}}
        - has: {field: arguments, has: {nthChild: n+2, not: {matches: harmless}}}
---
id: code-injection.request
severity: error
message: Text from the request is run as a script or a template.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '\.(RunString|DoString|Eval)$|^vm\.Run$|(?s)^template\.New\(.*\.Parse$'}
    - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
---
id: path-traversal.request
severity: error
message: A file's path comes from the request, unchecked.
rule:
  kind: call_expression
  any:
    - all:
        - has: {field: function, regex: '^(os|ioutil)\.(Open|OpenFile|Create|ReadFile|WriteFile|ReadDir|Remove|RemoveAll)$|^(c|ctx)\.File$'}
        - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
    - all:
        - has: {field: function, regex: '^http\.ServeFile$'}
        - has: {field: arguments, has: {nthChild: 3, matches: tainted}}
  not:
    inside:
      stopBy: {kind: function_declaration}
      all:
        - matches: local
        - follows: {stopBy: end, kind: if_statement, has: {field: condition, regex: '\.(HasPrefix|Contains|IsLocal|ValidPath|MatchString)\('}}
---
id: unsafe-deserialization.gob
severity: error
message: gob decodes the request, and is not hardened against hostile input.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '^gob\.NewDecoder$'}
    - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
---
id: tls-verification.off
severity: error
message: The other side's certificate or host key is not verified.
rule:
  any:
    - {kind: keyed_element, regex: '^InsecureSkipVerify\s*:\s*true$'}
    - {kind: assignment_statement, regex: '\.InsecureSkipVerify\s*=\s*true$'}
    - {kind: call_expression, regex: '^ssh\.InsecureIgnoreHostKey\(\)$'}
