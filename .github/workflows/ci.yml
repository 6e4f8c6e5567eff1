name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: tests, command: .ci/run}
          - {name: release, command: .ci/run release}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: debian:12
      # The tests make network namespaces and mounts.
      options: --privileged --shm-size 4g
    steps:
      - name: Install git
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # earlier releases are built from the history
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ${{ matrix.command }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.name }}
          path: |
            build/logs
            build/release/*.tar.xz
            build/release/*.deb
            build/release/*.zip
            build/release/*.whl
            build/release/*.tar.gz
            build/release/*.nupkg

  windows:
    name: the zip on Windows
    needs: ci
    runs-on: windows-latest
    timeout-minutes: 15
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - name: Unpack the zip
        shell: pwsh
        run: |
          Expand-Archive -Path release/*.zip -DestinationPath unpacked
          Move-Item -Path unpacked/fabsync-* -Destination fabsync
      - name: Run its self-test
        shell: cmd
        run: call fabsync\self-test.cmd reports
      - name: Install WinFsp
        run: choco install winfsp --yes --no-progress
      - name: Read a mounted drive
        shell: pwsh
        run: |
          $tool = Resolve-Path fabsync/bin/fabsync.exe
          function Start-Fabsync($log, $words) {
            Start-Process $tool $words -NoNewWindow -PassThru -RedirectStandardOutput $log
            foreach ($try in 1..300) {
              if (Get-Content $log) { return }
              Start-Sleep -Milliseconds 100
            }
            throw "fabsync $words did not get ready"
          }
          Copy-Item fabsync served -Recurse
          Set-Content "served/12$([char]0xf03a)00.dat" 'a name with a colon'
          $server = Start-Fabsync serve.log 'serve served --listen 127.0.0.1:0'
          $address = @(Get-Content serve.log)[0].Split(' ')[2]
          $mount = Start-Fabsync mount.log "mount $address R:"
          $files = Get-ChildItem served -Recurse -File -Name
          if (Compare-Object $files (Get-ChildItem R:\ -Recurse -File -Name)) { throw 'the names differ' }
          foreach ($file in $files) {
            $hashes = Get-FileHash -LiteralPath "served\$file", "R:\$file"
            if ($hashes[0].Hash -ne $hashes[1].Hash) { throw "$file differs" }
          }
          # Windows maps a program that it runs.
          R:\bin\fabsync.exe --version
          Stop-Process $mount, $server
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: windows
          path: reports
