#!/bin/sh
{{.Marker}}
#SBATCH --job-name=collsim-probe
#SBATCH --exclusive
#SBATCH --time={{.Minutes}}
{{- range .Batch}}
#SBATCH {{.}}
{{- end}}
#
# It measures {{.Title}}, prints a measurement table, and saves it as table.csv in its folder, which all nodes must see.
# Give it one rank for each {{.Seat}}:
#
#   {{.Submit}}
#   sh job.sh [ARGUMENTS OF MPIRUN]
#
# These variables change it:
#   LAUNCH    what starts the ranks instead of mpirun, such as "srun --mpi=pmix"
#   CC        the compiler, instead of mpicc; CFLAGS and LDFLAGS go to it
{{- range .Homes}}
#   {{printf "%-9s" .}} where that is installed, if the compiler does not find it
{{- end}}
#   ROUNDS    how often everything is measured (3)
#   PATIENCE  the seconds after which a call counts as hung (30)

say() { printf '# %s\n' "$*" >&2; }

quoted() {
	case $1 in
	'' | *[!A-Za-z0-9_./:,=-]*) printf "'%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")" ;;
	*) printf '%s' "$1" ;;
	esac
}

stop() {
	[ -z "${2-}" ] || tail -n 20 "$2" | sed 's/^/#   /' >&2
	say "$1"
	exit 1
}

# Slurm runs a copy of this file, far from the others.
for folder in "$(dirname -- "$0")" {{.Folder}} {{.Name}} . ''; do
	[ -f "$folder/bench.c" ] && [ -f "$folder/seats.h" ] && break
done
[ -n "$folder" ] || stop "bench.c is not found: submit job.sh from the folder that holds it"
folder=$(CDPATH='' cd -- "$folder" && pwd)
rounds=${ROUNDS:-3} patience=${PATIENCE:-30}
case $rounds,$patience in 0* | *,0* | *[!0-9,]* | *,*,*) stop "ROUNDS and PATIENCE are whole numbers above 0" ;; esac
table=$folder/table.csv log=$folder/job.log out=$folder/last.log
: >"$log" || stop "$folder cannot be written to: move it"

# shellcheck disable=SC2086
${CC:-mpicc} -std=gnu11 -O2 -DPATIENCE="$patience" ${CFLAGS-} -o "$folder/bench" "$folder/bench.c" ${LDFLAGS-} \
	{{.Build}} >"$out" 2>&1 ||
	stop "the benchmark does not build: load {{.Needs}}, or see the variables at the top of job.sh" "$out"

binding='--bind-to {{.Binding}}'
case "$*" in *bind-to*) binding= ;; esac
launcher=${LAUNCH:-mpirun $binding}
for word; do launcher="$launcher $(quoted "$word")"; done
# The benchmark ends itself if a call hangs. This is for a launcher that does.
if timeout --foreground -k 1 9 true 2>/dev/null; then
	launcher="timeout --foreground -k 10 $((10 * patience)) $launcher"
fi

launch() {
	eval "$launcher" '"$folder/bench" "$@"' </dev/null >"$out" 2>&1
	status=$?
	text=$(tr -d '\000' <"$out") # Open MPI 5 prints a NUL after a warning
	printf '%s\n' "$text" >"$out"
	{ printf '\n== %s\n' "$*" && cat "$out"; } >>"$log"
	sed -n 's/^note /#   /p' "$out" | awk '!seen[$0]++' >&2
	return $status
}

launch describe || stop "the benchmark does not run: see above, and the variables at the top of job.sh" "$out"
grep -q '^levels' "$out" ||
	stop "the launcher has changed or lost the benchmark's output: leave out options that label or redirect it" "$out"
levels=$(sed -n 's/^levels //p' "$out") machine=$(sed -n 's/^machine \([A-Za-z0-9_]*\)$/\1/p' "$out")
for name in $(env | sed -n -E 's/^({{.Tunings}})=..*/\1/p'); do
	say "$name is set, and counts as part of the library's default"
done

if [ -s "$table" ]; then
	earlier=1
	while [ -e "$folder/table.$earlier.csv" ]; do earlier=$((earlier + 1)); done
	mv "$table" "$folder/table.$earlier.csv"
	say "the earlier table is now $folder/table.$earlier.csv"
fi
columns=collective,library_algorithm,algorithm,ranks,nodes,ppn,mapping,bytes,elem,time_us
echo $columns,statistic,loop,distance,run,machine | tee "$table"

# measure COLLECTIVE ALGORITHM FORCED [NAME=VALUE...] TEAM:SIZES... runs one trial. One that fails is not tried again.
failed='' failures=0 disturbed=0
measure() {
	trial=$((trial + 1)) collective=$1 algorithm=$2 forced=$3
	shift 3
	case $failed in *" $trial "*) return ;; esac
	say "round $round of $rounds, trial $trial of {{len .Trials}}: $collective${algorithm:+ $algorithm}"
	reason=
	launch "$collective" "$algorithm" "$forced" "$round" "$@" || reason="it failed or hung, so the rest is skipped"
	if grep -E -q 'UCC +ERROR|UCC +WARN +unused' "$out"; then
		reason="UCC complains, and may have run another algorithm, so it is skipped"
	else
		sed -n 's/^row \([^ ]*\) end$/\1,'"$machine/p" "$out" | tee -a "$table"
	fi
	if grep -q '^note .*shared their cores' "$out"; then disturbed=$((disturbed + 1)); fi
	if [ -n "$reason" ]; then
		say "  $reason; $log says more"
		failed="$failed $trial " failures=$((failures + 1))
	fi
}

trap 'say "interrupted: $table has the rows so far"; exit 1' INT TERM
round=1
while [ "$round" -le "$rounds" ]; do
	trial=0
{{- range .Trials}}
	measure {{.}}
{{- end}}
	round=$((round + 1))
done

rm -f "$out"
rows=$(($(wc -l <"$table") - 1))
[ "$rows" -gt 0 ] || stop "nothing was measured: $log says why"
[ "$disturbed" -eq 0 ] || say "other work disturbed $disturbed of the runs: measure again on nodes of your own"
say "$table has $rows rows; trials that failed: $failures of {{len .Trials}}. Next:"
say "  "{{.Next}}
