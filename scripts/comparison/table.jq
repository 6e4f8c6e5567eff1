# A report of scripts/compare as a Markdown table.
include "figures";

def cell: if . then .unit as $unit | .value | in_unit($unit) else "" end;

def range_of: .unit as $unit | .samples | if length > 1 then "\(min | in_unit($unit)) to \(max | in_unit($unit))" else "" end;

INDEX(.checks[]; .id) as $checks
| "| work | fabsync | the other | ratio | range | target |", "|---|---|---|---|---|---|",
  (.results[] | [.details.work, (.metrics | (.fabsync, .other, .ratio | cell), (.ratio // .fabsync | range_of)),
      ($checks[.name] | if . then .evidence.target + if .status == "pass" then "" else ": **missed**" end else "" end)]
    | "| \(join(" | ")) |"),
  (.checks[] | select(.evidence | not) | "", .summary)
