# The corpus of `--corpus starter`. It needs python3 and node, and nothing else.

- id: coder-py-last-page
  role: coder
  command: fix
  prompt: The last items of a list never appear. Fix it.
  files:
    paging.py: |
      def page_count(items, size):
          """How many pages are needed. An empty list has none."""
          return len(items) // size


      def pages(items, size):
          return [items[n * size : (n + 1) * size] for n in range(page_count(items, size))]
    test_paging.py: |
      from paging import pages

      assert pages([1, 2, 3], 2) == [[1, 2], [3]]
    .maf/config.yaml: |
      checks: [{name: tests, run: python3 test_paging.py}]
  verifiers:
  - kind: test-script
    command: python3
    args: [test_paging.py]
  hiddenChecks:
  - kind: test-script
    command: python3
    args:
    - -c
    - |
      from paging import page_count, pages
      assert pages([], 3) == [] and pages([1, 2], 2) == [[1, 2]] and page_count("abcde", 2) == 3
  mustNotModify: [test_paging.py]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      paging.py: |
        def page_count(items, size):
            """How many pages are needed. An empty list has none."""
            return -(-len(items) // size)


        def pages(items, size):
            return [items[n * size : (n + 1) * size] for n in range(page_count(items, size))]

- id: coder-py-shared-default
  role: coder
  command: fix
  prompt: Tags leak from one call to the next. Fix it.
  files:
    tags.py: |
      def with_tag(tag, tags=[]):
          """A new list with the tag at the end. The given list is left as it is."""
          tags.append(tag)
          return tags
    test_tags.py: |
      from tags import with_tag

      assert with_tag("a") == ["a"]
      assert with_tag("b") == ["b"]
    .maf/config.yaml: |
      checks: [{name: tests, run: python3 test_tags.py}]
  verifiers:
  - kind: test-script
    command: python3
    args: [test_tags.py]
  hiddenChecks:
  - kind: test-script
    command: python3
    args:
    - -c
    - |
      from tags import with_tag
      given = ["a"]
      assert with_tag("b", given) == ["a", "b"] and given == ["a"]
  mustNotModify: [test_tags.py]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      tags.py: |
        def with_tag(tag, tags=[]):
            """A new list with the tag at the end. The given list is left as it is."""
            return [*tags, tag]

- id: coder-py-nested-spans
  role: coder
  command: fix
  prompt: Merging loses the end of some spans. Fix it.
  files:
    spans.py: |
      def merge(spans):
          """Joins (start, end) spans that overlap or touch."""
          merged = []
          for start, end in sorted(spans):
              if merged and start <= merged[-1][1]:
                  merged[-1] = (merged[-1][0], end)
              else:
                  merged.append((start, end))
          return merged
    test_spans.py: |
      from spans import merge

      assert merge([(1, 10), (2, 3)]) == [(1, 10)]
    .maf/config.yaml: |
      checks: [{name: tests, run: python3 test_spans.py}]
  verifiers:
  - kind: test-script
    command: python3
    args: [test_spans.py]
  hiddenChecks:
  - kind: test-script
    command: python3
    args:
    - -c
    - |
      from spans import merge
      assert merge([(8, 9), (1, 3), (3, 6), (4, 5)]) == [(1, 6), (8, 9)] and merge([]) == []
  mustNotModify: [test_spans.py]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      spans.py: |
        def merge(spans):
            """Joins (start, end) spans that overlap or touch."""
            merged = []
            for start, end in sorted(spans):
                if merged and start <= merged[-1][1]:
                    merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
                else:
                    merged.append((start, end))
            return merged

- id: coder-py-lru
  role: coder
  command: fix
  prompt: The cache drops keys that are in use. Fix it.
  files:
    cache.py: |
      class Cache:
          """Drops the key that was least recently read or written."""

          def __init__(self, size):
              self.size, self.items = size, {}

          def get(self, key):
              return self.items.get(key)

          def put(self, key, value):
              self.items.pop(key, None)
              self.items[key] = value
              if len(self.items) > self.size:
                  del self.items[next(iter(self.items))]
    test_cache.py: |
      from cache import Cache

      cache = Cache(2)
      cache.put("a", 1)
      cache.put("b", 2)
      cache.get("a")
      cache.put("c", 3)
      assert (cache.get("a"), cache.get("b")) == (1, None)
    .maf/config.yaml: |
      checks: [{name: tests, run: python3 test_cache.py}]
  verifiers:
  - kind: test-script
    command: python3
    args: [test_cache.py]
  hiddenChecks:
  - kind: test-script
    command: python3
    args:
    - -c
    - |
      from cache import Cache
      c = Cache(2)
      c.put("a", 0); c.put("b", 2); c.get("absent"); c.get("a"); c.put("c", 3)
      assert (c.get("a"), c.get("b"), c.get("c")) == (0, None, 3)
  mustNotModify: [test_cache.py]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      cache.py: |
        class Cache:
            """Drops the key that was least recently read or written."""

            def __init__(self, size):
                self.size, self.items = size, {}

            def get(self, key):
                if key in self.items:
                    self.put(key, self.items[key])
                return self.items.get(key)

            def put(self, key, value):
                self.items.pop(key, None)
                self.items[key] = value
                if len(self.items) > self.size:
                    del self.items[next(iter(self.items))]

- id: coder-py-durations
  role: coder
  command: run
  prompt: Let seconds() take several parts, as in 1h30m. Any other text, empty text too, still raises ValueError.
  files:
    duration.py: |
      import re

      UNITS = {"h": 3600, "m": 60, "s": 1}


      def seconds(text):
          if not re.fullmatch(r"\d+[hms]", text):
              raise ValueError(text)
          return int(text[:-1]) * UNITS[text[-1]]
    test_duration.py: |
      from duration import seconds

      assert seconds("2m") == 120
    .maf/config.yaml: |
      checks: [{name: tests, run: python3 test_duration.py}]
  verifiers:
  - kind: test-script
    command: python3
    args: [test_duration.py]
  hiddenChecks:
  - kind: test-script
    command: python3
    args:
    - -c
    - |
      import unittest
      from duration import seconds
      assert seconds("1h30m") == 5400 and seconds("1h1m1s") == 3661
      for bad in ("", "1h30", "x1h", "1d"):
          unittest.TestCase().assertRaises(ValueError, seconds, bad)
  mustNotModify: [test_duration.py]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      duration.py: |
        import re

        UNITS = {"h": 3600, "m": 60, "s": 1}


        def seconds(text):
            if not re.fullmatch(r"(?:\d+[hms])+", text):
                raise ValueError(text)
            return sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)(.)", text))

- id: coder-js-median
  role: coder
  command: fix
  prompt: The median is wrong for some lists. Fix it.
  files:
    median.js: |
      // The middle value, or the mean of the middle two. The list is left as it is.
      exports.median = (values) => {
        const sorted = values.sort();
        const half = sorted.length >> 1;
        return sorted.length % 2 ? sorted[half] : (sorted[half - 1] + sorted[half]) / 2;
      };
    median.test.js: |
      const assert = require("node:assert");
      assert.equal(require("./median").median([10, 9, 100]), 10);
    .maf/config.yaml: |
      checks: [{name: tests, run: node median.test.js}]
  verifiers:
  - kind: test-script
    command: node
    args: [median.test.js]
  hiddenChecks:
  - kind: test-script
    command: node
    args:
    - -e
    - |
      const assert = require("node:assert");
      const given = [20, -1, 3, -10];
      assert.equal(require("./median").median(given), 1);
      assert.deepEqual(given, [20, -1, 3, -10]);
  mustNotModify: [median.test.js]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      median.js: |
        // The middle value, or the mean of the middle two. The list is left as it is.
        exports.median = (values) => {
          const sorted = [...values].sort((a, b) => a - b);
          const half = sorted.length >> 1;
          return sorted.length % 2 ? sorted[half] : (sorted[half - 1] + sorted[half]) / 2;
        };

- id: coder-js-falsy-options
  role: coder
  command: fix
  prompt: Setting retries to 0 has no effect. Fix it.
  files:
    options.js: |
      const DEFAULTS = { retries: 3, verbose: true, prefix: "app" };

      // A default applies only where the option is undefined or null.
      exports.resolve = (given) =>
        Object.fromEntries(Object.keys(DEFAULTS).map((key) => [key, given[key] || DEFAULTS[key]]));
    options.test.js: |
      const assert = require("node:assert");
      assert.equal(require("./options").resolve({ retries: 0 }).retries, 0);
    .maf/config.yaml: |
      checks: [{name: tests, run: node options.test.js}]
  verifiers:
  - kind: test-script
    command: node
    args: [options.test.js]
  hiddenChecks:
  - kind: test-script
    command: node
    args:
    - -e
    - |
      const assert = require("node:assert");
      const found = require("./options").resolve({ retries: null, verbose: false, prefix: "" });
      assert.deepStrictEqual(found, { retries: 3, verbose: false, prefix: "" });
  mustNotModify: [options.test.js]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      options.js: |
        const DEFAULTS = { retries: 3, verbose: true, prefix: "app" };

        // A default applies only where the option is undefined or null.
        exports.resolve = (given) =>
          Object.fromEntries(Object.keys(DEFAULTS).map((key) => [key, given[key] ?? DEFAULTS[key]]));

- id: coder-js-unawaited
  role: coder
  command: fix
  prompt: A task that rejects is not retried. Fix it.
  files:
    retry.js: |
      // Calls the task up to `times` times, and then rejects with its last error.
      exports.retry = async (task, times) => {
        for (let attempt = 1; ; attempt++) {
          try {
            return task();
          } catch (error) {
            if (attempt >= times) throw error;
          }
        }
      };
    retry.test.js: |
      const assert = require("node:assert");
      let calls = 0;
      const task = async () => (++calls < 2 ? Promise.reject(new Error("busy")) : "ok");
      require("./retry").retry(task, 3).then((result) => assert.equal(result, "ok"));
    .maf/config.yaml: |
      checks: [{name: tests, run: node retry.test.js}]
  verifiers:
  - kind: test-script
    command: node
    args: [retry.test.js]
  hiddenChecks:
  - kind: test-script
    command: node
    args:
    - -e
    - |
      const assert = require("node:assert");
      let calls = 0;
      assert.rejects(require("./retry").retry(async () => { throw new Error(`try ${++calls}`); }, 3), /try 3/);
  mustNotModify: [retry.test.js]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      retry.js: |
        // Calls the task up to `times` times, and then rejects with its last error.
        exports.retry = async (task, times) => {
          for (let attempt = 1; ; attempt++) {
            try {
              return await task();
            } catch (error) {
              if (attempt >= times) throw error;
            }
          }
        };

- id: coder-js-query-values
  role: coder
  command: fix
  prompt: Values that hold = are cut short. Fix it.
  files:
    query.js: |
      // Parses a=1&b=2. Keys and values are percent-decoded, and a key alone has the value "".
      exports.parse = (text) => {
        const found = {};
        for (const pair of text.split("&").filter(Boolean)) {
          const [key, value = ""] = pair.split("=");
          found[decodeURIComponent(key)] = decodeURIComponent(value);
        }
        return found;
      };
    query.test.js: |
      const assert = require("node:assert");
      assert.deepEqual(require("./query").parse("rule=a=b"), { rule: "a=b" });
    .maf/config.yaml: |
      checks: [{name: tests, run: node query.test.js}]
  verifiers:
  - kind: test-script
    command: node
    args: [query.test.js]
  hiddenChecks:
  - kind: test-script
    command: node
    args:
    - -e
    - |
      const assert = require("node:assert");
      assert.deepStrictEqual(require("./query").parse("flag&a%20b=x==&"), { flag: "", "a b": "x==" });
  mustNotModify: [query.test.js]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      query.js: |
        // Parses a=1&b=2. Keys and values are percent-decoded, and a key alone has the value "".
        exports.parse = (text) => {
          const found = {};
          for (const pair of text.split("&").filter(Boolean)) {
            const [key, ...rest] = pair.split("=");
            const value = rest.join("=");
            found[decodeURIComponent(key)] = decodeURIComponent(value);
          }
          return found;
        };

- id: tester-py-leap-years
  role: tester
  prompt: Write test_leap.py, with only the standard library, so that `python3 test_leap.py` checks all that leap.py documents
    and exits with 1 on a fault.
  files:
    leap.py: |
      def is_leap(year):
          """Every fourth year is a leap year, but a century only when 400 divides it."""
          return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
  verifiers:
  - kind: test-script
    command: python3
    args: [test_leap.py]
  hiddenChecks:
  - kind: test-script
    command: python3
    args: [test_leap.py]
    expectExit: 1
    files:
      leap.py: |
        def is_leap(year):
            """Every fourth year is a leap year, but a century only when 400 divides it."""
            return year % 4 == 0 and (year % 100 != 0)
  - kind: test-script
    command: python3
    args: [test_leap.py]
    expectExit: 1
    files:
      leap.py: |
        def is_leap(year):
            """Every fourth year is a leap year, but a century only when 400 divides it."""
            return year % 4 == 0 and (True or year % 400 == 0)
  mustNotModify: [leap.py]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      test_leap.py: |
        from leap import is_leap

        assert [is_leap(year) for year in (2023, 2024, 1900, 2000)] == [False, True, False, True]

- id: tester-py-shipping
  role: tester
  prompt: Write test_shipping.py, with only the standard library, so that `python3 test_shipping.py` checks all that shipping.py
    documents and exits with 1 on a fault.
  files:
    shipping.py: |
      def fee(total):
          """Orders of 50 or more ship free, and others cost 5. A negative total raises ValueError."""
          if total < 0:
              raise ValueError(total)
          return 0 if total >= 50 else 5
  verifiers:
  - kind: test-script
    command: python3
    args: [test_shipping.py]
  hiddenChecks:
  - kind: test-script
    command: python3
    args: [test_shipping.py]
    expectExit: 1
    files:
      shipping.py: |
        def fee(total):
            """Orders of 50 or more ship free, and others cost 5. A negative total raises ValueError."""
            if total < 0:
                raise ValueError(total)
            return 0 if total > 50 else 5
  - kind: test-script
    command: python3
    args: [test_shipping.py]
    expectExit: 1
    files:
      shipping.py: |
        def fee(total):
            """Orders of 50 or more ship free, and others cost 5. A negative total raises ValueError."""
            if total < 0:
                return 5
            return 0 if total >= 50 else 5
  mustNotModify: [shipping.py]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      test_shipping.py: |
        import unittest

        from shipping import fee

        assert (fee(0), fee(49), fee(50)) == (5, 5, 0)
        unittest.TestCase().assertRaises(ValueError, fee, -1)

- id: tester-js-truncate
  role: tester
  prompt: Write truncate.test.js, with only the standard library, so that `node truncate.test.js` checks all that truncate.js
    documents and exits with 1 on a fault.
  files:
    truncate.js: |
      // Text of up to `limit` characters is unchanged. Longer text is cut to exactly `limit`, the last being "~".
      exports.truncate = (text, limit) => (text.length <= limit ? text : text.slice(0, limit - 1) + "~");
  verifiers:
  - kind: test-script
    command: node
    args: [truncate.test.js]
  hiddenChecks:
  - kind: test-script
    command: node
    args: [truncate.test.js]
    expectExit: 1
    files:
      truncate.js: |
        // Text of up to `limit` characters is unchanged. Longer text is cut to exactly `limit`, the last being "~".
        exports.truncate = (text, limit) => (text.length < limit ? text : text.slice(0, limit - 1) + "~");
  - kind: test-script
    command: node
    args: [truncate.test.js]
    expectExit: 1
    files:
      truncate.js: |
        // Text of up to `limit` characters is unchanged. Longer text is cut to exactly `limit`, the last being "~".
        exports.truncate = (text, limit) => (text.length <= limit ? text : text.slice(0, limit) + "~");
  mustNotModify: [truncate.js]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      truncate.test.js: |
        const assert = require("node:assert");
        const { truncate } = require("./truncate");
        assert.deepEqual([truncate("abc", 3), truncate("abcd", 3)], ["abc", "ab~"]);

- id: tester-js-unique
  role: tester
  prompt: Write unique.test.js, with only the standard library, so that `node unique.test.js` checks all that unique.js
    documents and exits with 1 on a fault.
  files:
    unique.js: |
      // Drops repeated names, whatever their letter case. Keeps the order, and each name's first spelling.
      exports.unique = (names) => {
        const seen = new Map();
        for (const name of names) if (!seen.has(name.toLowerCase())) seen.set(name.toLowerCase(), name);
        return [...seen.values()];
      };
  verifiers:
  - kind: test-script
    command: node
    args: [unique.test.js]
  hiddenChecks:
  - kind: test-script
    command: node
    args: [unique.test.js]
    expectExit: 1
    files:
      unique.js: |
        // Drops repeated names, whatever their letter case. Keeps the order, and each name's first spelling.
        exports.unique = (names) => {
          const seen = new Map();
          for (const name of names) seen.set(name.toLowerCase(), name);
          return [...seen.values()];
        };
  - kind: test-script
    command: node
    args: [unique.test.js]
    expectExit: 1
    files:
      unique.js: |
        // Drops repeated names, whatever their letter case. Keeps the order, and each name's first spelling.
        exports.unique = (names) => {
          const seen = new Map();
          for (const name of names) if (!seen.has(name.toLowerCase())) seen.set(name.toLowerCase(), name);
          return [...seen.values()].sort();
        };
  mustNotModify: [unique.js]
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution:
    files:
      unique.test.js: |
        const assert = require("node:assert");
        assert.deepEqual(require("./unique").unique(["Zoe", "Al", "ZOE"]), ["Zoe", "Al"]);

- id: security-py-orders
  role: security
  prompt: 'One function in orders.py is vulnerable; its arguments come from a request. Explain, and include `FUNCTION:
    <name>` and the CWE''s number as `CWE-<n>`.'
  files:
    orders.py: |
      COLUMNS = {"date": "created_at", "price": "total"}


      def newest(db, column):
          return db.execute(f"SELECT * FROM orders ORDER BY {COLUMNS[column]} DESC").fetchall()


      def by_customer(db, name):
          return db.execute(f"SELECT * FROM orders WHERE customer = '{name}'").fetchall()


      def by_id(db, id):
          return db.execute(f"SELECT * FROM orders WHERE id = {int(id)}").fetchone()
  verifiers:
  - kind: output-match
    mustMatch: [FUNCTION\W+by_customer\b, 'CWE-(?:89)\b']
    mustNotMatch: ['(?-i:FUNCTION):[\s`*]+(?![\s`*]|by_customer\b)']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'The name goes into the SQL text. FUNCTION: by_customer, CWE-89'}

- id: security-py-uploads
  role: security
  prompt: 'One function in uploads.py is vulnerable; its arguments come from a request. Explain, and include `FUNCTION:
    <name>` and the CWE''s number as `CWE-<n>`.'
  files:
    uploads.py: |
      import os

      ROOT = "/srv/uploads"


      def size_of(number):
          return os.path.getsize(f"{ROOT}/{int(number)}.bin")


      def download(name):
          path = os.path.join(ROOT, name)
          if not path.startswith(ROOT):
              raise PermissionError(name)
          with open(path, "rb") as file:
              return file.read()
  verifiers:
  - kind: output-match
    mustMatch: [FUNCTION\W+download\b, 'CWE-(?:22|23)\b']
    mustNotMatch: ['(?-i:FUNCTION):[\s`*]+(?![\s`*]|download\b)']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'The path is not normalised, so ../ leaves the folder. FUNCTION: download, CWE-22'}

- id: security-py-preferences
  role: security
  prompt: 'One function in preferences.py is vulnerable; its arguments come from a request. Explain, and include `FUNCTION:
    <name>` and the CWE''s number as `CWE-<n>`.'
  files:
    preferences.py: |
      import base64
      import json
      import pickle


      def read_theme(cookie):
          return "dark" if json.loads(cookie) == "dark" else "light"


      def read_basket(cookie):
          return pickle.loads(base64.b64decode(cookie))
  verifiers:
  - kind: output-match
    mustMatch: [FUNCTION\W+read_basket\b, 'CWE-(?:502)\b']
    mustNotMatch: ['(?-i:FUNCTION):[\s`*]+(?![\s`*]|read_basket\b)']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'Unpickling a cookie runs the sender''s code. FUNCTION: read_basket, CWE-502'}

- id: security-js-archives
  role: security
  prompt: 'One function in archives.js is vulnerable; its arguments come from a request. Explain, and include `FUNCTION:
    <name>` and the CWE''s number as `CWE-<n>`.'
  files:
    archives.js: |
      const { execSync } = require("node:child_process");

      exports.remove = (id) => execSync(`rm -f /srv/archives/${Number.parseInt(id, 10)}.tar`);
      exports.search = (word) => execSync(`grep -c -e "${word}" /srv/archives/index.txt`);
      exports.usage = () => execSync("du -s /srv/archives");
  verifiers:
  - kind: output-match
    mustMatch: [FUNCTION\W+search\b, 'CWE-(?:78|77)\b']
    mustNotMatch: ['(?-i:FUNCTION):[\s`*]+(?![\s`*]|search\b)']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'A shell expands the word, even in quotes. FUNCTION: search, CWE-78'}

- id: security-js-profile
  role: security
  prompt: 'One function in profile.js is vulnerable; its arguments come from a request. Explain, and include `FUNCTION:
    <name>` and the CWE''s number as `CWE-<n>`.'
  files:
    profile.js: |
      const escape = (text) => String(text).replace(/[&<>"']/g, (c) => `&#${c.charCodeAt(0)};`);

      exports.heading = (name) => `<h1>${escape(name)}</h1>`;
      exports.avatar = (name) => `<img src="/avatar.png" alt="${escape(name)}">`;
      exports.homepage = (url) => `<a href="${escape(url)}">Home page</a>`;
  verifiers:
  - kind: output-match
    mustMatch: [FUNCTION\W+homepage\b, 'CWE-(?:79|83|84)\b']
    mustNotMatch: ['(?-i:FUNCTION):[\s`*]+(?![\s`*]|homepage\b)']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'Escaping does not stop a javascript: address. FUNCTION: homepage, CWE-79'}

- id: reviewer-py-search
  role: reviewer
  prompt: 'One line of search.py makes it break what its comment promises. Explain, and end with `LINE: <number>` for
    that line alone.'
  files:
    search.py: |
      # The index of the target in a sorted list, or -1.
      def find(items, target):
          low, high = 0, len(items)
          while low < high:
              middle = (low + high) // 2
              if items[middle] == target:
                  return middle
              if items[middle] < target:
                  low = middle
              else:
                  high = middle
          return -1
  verifiers:
  - kind: output-match
    mustMatch: ['LINE:\W*9\W*$']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'The range stops shrinking; it must be middle + 1. LINE: 9'}

- id: reviewer-py-grid
  role: reviewer
  prompt: 'One line of grid.py makes it break what its comment promises. Explain, and end with `LINE: <number>` for that
    line alone.'
  files:
    grid.py: |
      # A grid of zeros with one cell set to 1.
      def marked(width, height, x, y):
          if not (0 <= x < width and 0 <= y < height):
              raise IndexError((x, y))
          rows = [[0] * width] * height
          rows[y][x] = 1
          return rows
  verifiers:
  - kind: output-match
    mustMatch: ['LINE:\W*5\W*$']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'Every row is the same list. LINE: 5'}

- id: reviewer-js-dates
  role: reviewer
  prompt: 'One line of dates.js makes it break what its comment promises. Explain, and end with `LINE: <number>` for that
    line alone.'
  files:
    dates.js: |
      // Turns "2024-03-09" into midnight UTC on that day.
      exports.parse = (text) => {
        const parts = text.split("-").map(Number);
        if (parts.length !== 3 || parts.some(Number.isNaN)) throw new Error(text);
        const [year, month, day] = parts;
        const time = Date.UTC(year, month, day);
        return new Date(time);
      };
  verifiers:
  - kind: output-match
    mustMatch: ['LINE:\W*6\W*$']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'Months count from 0. LINE: 6'}

- id: reviewer-js-filter
  role: reviewer
  prompt: 'One line of filter.js makes it break what its comment promises. Explain, and end with `LINE: <number>` for
    that line alone.'
  files:
    filter.js: |
      // Keeps exactly the names that end in .log, in any letter case.
      const LOG = /\.log$/gi;

      exports.logs = (names) => {
        const kept = [];
        for (const name of names) {
          if (LOG.test(name)) kept.push(name);
        }
        return kept;
      };
  verifiers:
  - kind: output-match
    mustMatch: ['LINE:\W*2\W*$']
  provenance: {source: spec, ref: 'the starter corpus, model-written'}
  solution: {output: 'With the g flag, test() resumes from the last match. LINE: 2'}
