# shellcheck shell=bash
# Sourced by run and release: installs the SDK, and makes a scratch folder outside the checkout.

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../scripts/setup.sh"

conda_environment "$root/build/dotnet/sdk" dotnet-sdk=10
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

export DOTNET_ROOT=$root/build/dotnet/sdk/lib/dotnet
export PATH=$DOTNET_ROOT:$PATH LC_ALL=C.UTF-8
# The SDK keeps nothing in the user's home, contacts nobody, and leaves no server running.
export DOTNET_CLI_HOME=$scratch/home NUGET_PACKAGES=$scratch/packages XDG_DATA_HOME=$scratch/home
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 DOTNET_NOLOGO=1
export DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=0 DOTNET_EnableDiagnostics=0
export DOTNET_ADD_GLOBAL_TOOLS_TO_PATH=0 MSBUILDDISABLENODEREUSE=1 DOTNET_CLI_USE_MSBUILD_SERVER=0

# The SDK's programs are too short-lived to gain from being compiled again as they run.
sdk() {
    DOTNET_TieredPGO=0 DOTNET_TC_BackgroundWorkerTimeoutMs=0 DOTNET_TC_CallCounting=0 DOTNET_gcServer=0 \
        quietly timeout 900 dotnet "$@"
}

# build_programs FEED: builds the tests, the page's example and Replica.cs on the package in that folder.
# They land in $scratch/bin, and read nothing from the checkout.
build_programs() {
    local projects=$scratch/projects name
    mkdir -p "$projects"/{Tests,Page,Replica}
    cp "$root"/tests/bindings/dotnet/*.cs "$projects/Tests"
    cp "$root/examples/Replica.cs" "$projects/Replica"
    page_block csharp >"$projects/Page/Program.cs"
    for name in Tests Page Replica; do
        cp "$root/tests/bindings/dotnet/Program.csproj" "$projects/$name/$name.csproj"
    done
    echo '<Solution>' '<Project Path="'{Tests/Tests,Page/Page,Replica/Replica}'.csproj" />' '</Solution>' >"$projects/all.slnx"
    cp "$root/bindings/dotnet/nuget.config" "$projects"
    sdk build "$projects/all.slnx" --configuration Release --source "$1" -maxCpuCount:1 \
        -p:FabsyncVersion="$(source_version)" -p:OutDir="$scratch/bin/"
    page_block text >"$scratch/bin/page-output.txt"
    "$root/tests/bindings/dotnet/describe-header" >"$scratch/bin/header.txt"
}

# The first block of that language on the package's page.
page_block() {
    code_block "$1" "$root/docs/dotnet.md"
}
