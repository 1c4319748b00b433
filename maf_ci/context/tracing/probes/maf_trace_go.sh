# `go test -exec` starts this in place of a package's test binary, which it then runs once for each chosen test.
# Each line of `tests` holds "failed" or "passed", a top-level test's name, and the pattern that selects the test.
folder=${0%/*}
binary=$1
shift
for flag; do
  shift
  # With the folder that Go names, each run's counters would be added to those of the runs before it.
  case $flag in -test.gocoverdir=* | -test.testlogfile=*) ;; *) set -- "$@" "$flag" ;; esac
done
names=" $("$binary" -test.list . | tr '\n' ' ')"
profile=$folder/profile-$$
while read -r outcome name pattern; do
  case $names in *" $name "*) ;; *) continue ;; esac
  : >"$profile"
  "$binary" "$@" -test.run "$pattern" -test.timeout "$MAF_TRACE_SECONDS"s -test.coverprofile "$profile" </dev/null
  echo "$outcome $(awk 'NR > 1 && $3 > 0 { printf "%s ", $1 }' "$profile")" >>"$folder/record"
done <"$folder/tests" >/dev/null 2>&1
