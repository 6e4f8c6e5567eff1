# Makes a report of the parts' samples and rows, which run-part describes. Each row is a result,
# and each target a check. A ratio is the median of those within a round.
include "figures";

def lines: split("\n") | map(select(. != ""));

def metric($unit; $better): {value: median, $unit, $better, samples: .};

def bounds: [splits(" ") | select(. != "") | {is_least: startswith(">="), limit: (.[2:] | tonumber)}];

def result($part; $samples):
    split("\t") as [$id, $work, $unit, $ours, $theirs, $target]
    | select($samples[$ours] and (($theirs // "") == "" or $samples[$theirs]) or error("no samples for \($part)/\($id)"))
    | (if $unit | endswith("/s") then "higher" else "lower" end) as $better
    | {name: "compare/\($part)/\($id)", provider: "tcp", params: {small: ($small != "")},
       details: {$work, target: ($target // "")},
       metrics: ({fabsync: $samples[$ours] | metric($unit; $better)} + if ($theirs // "") == "" then {} else {
           other: $samples[$theirs] | metric($unit; "none"),
           ratio: [$samples[$ours, $theirs]] | transpose | map(.[0] / .[1]) | metric("1"; $better)} end)};

def check:
    (.metrics.ratio // .metrics.fabsync) as {$value, $unit}
    | (.details.target | bounds) as $bounds | select($bounds != [])
    | all($bounds[]; if .is_least then $value >= .limit else $value <= .limit end) as $holds
    | ($bounds | map("\(if .is_least then "≥" else "≤" end) \(.limit | in_unit($unit))") | join(", ")) as $target
    | {id: .name, status: (if $holds then "pass" elif $small != "" then "warn" else "fail" end),
       summary: "\(.details.work): \($value | in_unit($unit)), where the target is \($target)", evidence: {$target}};

[.[] | .part as $part
    | (reduce (.samples | lines[] | split(" ")) as [$name, $value] ({}; .[$name] += [$value | tonumber])) as $samples
    | .rows | lines[] | result($part; $samples)] as $results
| [(.[] | select(.failure != "") | {id: "compare/\(.part)", status: "fail", summary: (.failure | rtrimstr("\n"))}),
   ($results[] | check)] as $checks
| {schema_version: 1, kind: "bench", status: first(("fail" | select($interrupted)), ("fail", "warn" | select(IN($checks[].status))), "pass"),
   $command, $started, $interrupted, local: ($host[0].local | del(.address, .device, .mtu)), $results, $checks}
