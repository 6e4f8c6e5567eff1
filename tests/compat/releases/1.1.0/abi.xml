<abi-corpus version='2.1' soname='libfabsync.so.1'>
  <elf-function-symbols>
    <elf-symbol name='fabsync_acquire' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_changes' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_commit' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_connect' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_dataset_events' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_dataset_path_status' version='FABSYNC_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_dataset_replica_status' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_dataset_status' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_events_fd' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_events_handle' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_events_set_callback' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_events_set_port' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_events_take' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_fetch' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_file_close' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_file_entry' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_init' version='FABSYNC_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_last_error' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_list' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_listen' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_listing_free' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_open' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_promote' version='FABSYNC_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_publish' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_read' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_read_many' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_release' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_remote_close' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_remote_path_status' version='FABSYNC_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_remote_status' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_remote_stop' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_replace' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_replica_close' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_replica_events' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_replica_path_status' version='FABSYNC_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_replica_status' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_replica_stop' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_resize' version='FABSYNC_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_serve' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_server_address' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_server_close' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_server_stop' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_strerror' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_subscribe' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_unpublish' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_verify' version='FABSYNC_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_version' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_wait_replicated' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_will_write' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='fabsync_write' version='FABSYNC_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='fabsync.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='type-id-1'/>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='1024' id='type-id-2'>
      <subrange length='128' type-id='type-id-3' id='type-id-4'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='128' id='type-id-5'>
      <subrange length='16' type-id='type-id-3' id='type-id-6'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='2176' id='type-id-7'>
      <subrange length='272' type-id='type-id-3' id='type-id-8'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='4096' id='type-id-9'>
      <subrange length='512' type-id='type-id-3' id='type-id-10'/>
    </array-type-def>
    <type-decl name='int' size-in-bits='32' id='type-id-11'/>
    <type-decl name='long int' size-in-bits='64' id='type-id-12'/>
    <class-decl name='fabsync_entry' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-13'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='error' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='size' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='modified_ns' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='version' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='flags' type-id='type-id-17' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='fabsync_extent' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-18'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='file' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='offset' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='buffer' type-id='type-id-20' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='size' type-id='type-id-21' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='fabsync_filter' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-22'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='pattern' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='from' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='to' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='since_ns' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='until_ns' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='exclude' type-id='type-id-23' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='fabsync_listing' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-24'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='count' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='entries' type-id='type-id-25' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='fabsync_options' size-in-bits='1472' is-struct='yes' visibility='default' id='type-id-26'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='provider' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='key_file' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='log' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='log_context' type-id='type-id-20' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='max_size' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='budget' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='max_write_wait_ms' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='peer_timeout_ms' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='max_connections' type-id='type-id-17' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='flags' type-id='type-id-17' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='key' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='state_folder' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='bind' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='relay' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='rdma_port' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='max_delete' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='paths' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='term' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='verify_rate' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='share' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='share_group' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='max_hold_ms' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='replica_name' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='bandwidth_limit' type-id='type-id-15' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='fabsync_progress' size-in-bits='640' is-struct='yes' visibility='default' id='type-id-29'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='event' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='cause' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='size' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='files_done' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='files_total' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='bytes_done' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='bytes_total' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='disk_ns' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='network_ns' type-id='type-id-16' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='fabsync_range' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-30'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='offset' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='length' type-id='type-id-21' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='fabsync_status' size-in-bits='17920' is-struct='yes' visibility='default' id='type-id-31'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='state' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='flags' type-id='type-id-17' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='error' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='save_error' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='since_ns' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='replicas' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='epoch' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='version' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='size' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='saved_version' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='lag' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='copy_done' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='copy_total' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='wire_bytes' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='bytes_per_second' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='provider' type-id='type-id-5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='peer' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3200'>
        <var-decl name='provider_reason' type-id='type-id-9' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='7296'>
        <var-decl name='error_text' type-id='type-id-9' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='11392'>
        <var-decl name='save_error_text' type-id='type-id-9' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='15488'>
        <var-decl name='term' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='15552'>
        <var-decl name='highest_term' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='15616'>
        <var-decl name='verified_bytes' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='15680'>
        <var-decl name='differences' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='15744'>
        <var-decl name='readers' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='15808'>
        <var-decl name='held_by' type-id='type-id-2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16832'>
        <var-decl name='stale_ns' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16896'>
        <var-decl name='replica_name' type-id='type-id-2' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='fabsync_view' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-32'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='type-id-20' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='version' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='epoch' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='serial' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='flags' type-id='type-id-17' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='term' type-id='type-id-15' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='type-id-11' id='type-id-33'/>
    <typedef-decl name='__int64_t' type-id='type-id-12' id='type-id-34'/>
    <typedef-decl name='__uint32_t' type-id='type-id-35' id='type-id-36'/>
    <typedef-decl name='__uint64_t' type-id='type-id-3' id='type-id-37'/>
    <typedef-decl name='fabsync_dataset' type-id='type-id-38' id='type-id-39'/>
    <typedef-decl name='fabsync_entry' type-id='type-id-13' id='type-id-40'/>
    <typedef-decl name='fabsync_event_fn' type-id='type-id-41' id='type-id-42'/>
    <typedef-decl name='fabsync_events' type-id='type-id-43' id='type-id-44'/>
    <typedef-decl name='fabsync_extent' type-id='type-id-18' id='type-id-45'/>
    <typedef-decl name='fabsync_file' type-id='type-id-46' id='type-id-47'/>
    <typedef-decl name='fabsync_filter' type-id='type-id-22' id='type-id-48'/>
    <typedef-decl name='fabsync_listing' type-id='type-id-24' id='type-id-49'/>
    <typedef-decl name='fabsync_log_fn' type-id='type-id-50' id='type-id-51'/>
    <typedef-decl name='fabsync_options' type-id='type-id-26' id='type-id-52'/>
    <typedef-decl name='fabsync_progress' type-id='type-id-29' id='type-id-53'/>
    <typedef-decl name='fabsync_progress_fn' type-id='type-id-54' id='type-id-55'/>
    <typedef-decl name='fabsync_range' type-id='type-id-30' id='type-id-56'/>
    <typedef-decl name='fabsync_remote' type-id='type-id-57' id='type-id-58'/>
    <typedef-decl name='fabsync_replica' type-id='type-id-59' id='type-id-60'/>
    <typedef-decl name='fabsync_server' type-id='type-id-61' id='type-id-62'/>
    <typedef-decl name='fabsync_status' type-id='type-id-31' id='type-id-63'/>
    <typedef-decl name='fabsync_view' type-id='type-id-32' id='type-id-64'/>
    <typedef-decl name='int32_t' type-id='type-id-33' id='type-id-28'/>
    <typedef-decl name='int64_t' type-id='type-id-34' id='type-id-16'/>
    <typedef-decl name='size_t' type-id='type-id-3' id='type-id-21'/>
    <typedef-decl name='uint32_t' type-id='type-id-36' id='type-id-17'/>
    <typedef-decl name='uint64_t' type-id='type-id-37' id='type-id-15'/>
    <typedef-decl name='uintptr_t' type-id='type-id-3' id='type-id-65'/>
    <type-decl name='unsigned int' size-in-bits='32' id='type-id-35'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='type-id-3'/>
    <qualified-type-def type-id='type-id-1' const='yes' id='type-id-66'/>
    <pointer-type-def type-id='type-id-66' size-in-bits='64' id='type-id-14'/>
    <qualified-type-def type-id='type-id-14' const='yes' id='type-id-67'/>
    <pointer-type-def type-id='type-id-67' size-in-bits='64' id='type-id-23'/>
    <qualified-type-def type-id='type-id-40' const='yes' id='type-id-68'/>
    <pointer-type-def type-id='type-id-68' size-in-bits='64' id='type-id-69'/>
    <qualified-type-def type-id='type-id-69' const='yes' id='type-id-70'/>
    <pointer-type-def type-id='type-id-70' size-in-bits='64' id='type-id-25'/>
    <qualified-type-def type-id='type-id-45' const='yes' id='type-id-71'/>
    <pointer-type-def type-id='type-id-71' size-in-bits='64' id='type-id-72'/>
    <qualified-type-def type-id='type-id-47' const='yes' id='type-id-73'/>
    <pointer-type-def type-id='type-id-73' size-in-bits='64' id='type-id-74'/>
    <qualified-type-def type-id='type-id-48' const='yes' id='type-id-75'/>
    <pointer-type-def type-id='type-id-75' size-in-bits='64' id='type-id-76'/>
    <qualified-type-def type-id='type-id-49' const='yes' id='type-id-77'/>
    <pointer-type-def type-id='type-id-77' size-in-bits='64' id='type-id-78'/>
    <pointer-type-def type-id='type-id-78' size-in-bits='64' id='type-id-79'/>
    <qualified-type-def type-id='type-id-52' const='yes' id='type-id-80'/>
    <pointer-type-def type-id='type-id-80' size-in-bits='64' id='type-id-81'/>
    <qualified-type-def type-id='type-id-53' const='yes' id='type-id-82'/>
    <pointer-type-def type-id='type-id-82' size-in-bits='64' id='type-id-83'/>
    <qualified-type-def type-id='type-id-56' const='yes' id='type-id-84'/>
    <pointer-type-def type-id='type-id-84' size-in-bits='64' id='type-id-85'/>
    <pointer-type-def type-id='type-id-85' size-in-bits='64' id='type-id-86'/>
    <qualified-type-def type-id='type-id-62' const='yes' id='type-id-87'/>
    <pointer-type-def type-id='type-id-87' size-in-bits='64' id='type-id-88'/>
    <qualified-type-def type-id='type-id-64' const='yes' id='type-id-89'/>
    <pointer-type-def type-id='type-id-89' size-in-bits='64' id='type-id-90'/>
    <pointer-type-def type-id='type-id-90' size-in-bits='64' id='type-id-91'/>
    <pointer-type-def type-id='type-id-39' size-in-bits='64' id='type-id-92'/>
    <pointer-type-def type-id='type-id-92' size-in-bits='64' id='type-id-93'/>
    <pointer-type-def type-id='type-id-42' size-in-bits='64' id='type-id-94'/>
    <pointer-type-def type-id='type-id-44' size-in-bits='64' id='type-id-95'/>
    <pointer-type-def type-id='type-id-47' size-in-bits='64' id='type-id-19'/>
    <pointer-type-def type-id='type-id-19' size-in-bits='64' id='type-id-96'/>
    <pointer-type-def type-id='type-id-51' size-in-bits='64' id='type-id-27'/>
    <pointer-type-def type-id='type-id-55' size-in-bits='64' id='type-id-97'/>
    <pointer-type-def type-id='type-id-58' size-in-bits='64' id='type-id-98'/>
    <pointer-type-def type-id='type-id-98' size-in-bits='64' id='type-id-99'/>
    <pointer-type-def type-id='type-id-60' size-in-bits='64' id='type-id-100'/>
    <pointer-type-def type-id='type-id-100' size-in-bits='64' id='type-id-101'/>
    <pointer-type-def type-id='type-id-62' size-in-bits='64' id='type-id-102'/>
    <pointer-type-def type-id='type-id-102' size-in-bits='64' id='type-id-103'/>
    <pointer-type-def type-id='type-id-63' size-in-bits='64' id='type-id-104'/>
    <pointer-type-def type-id='type-id-11' size-in-bits='64' id='type-id-105'/>
    <pointer-type-def type-id='type-id-21' size-in-bits='64' id='type-id-106'/>
    <pointer-type-def type-id='type-id-15' size-in-bits='64' id='type-id-107'/>
    <pointer-type-def type-id='type-id-108' size-in-bits='64' id='type-id-20'/>
    <pointer-type-def type-id='type-id-20' size-in-bits='64' id='type-id-109'/>
    <class-decl name='fabsync_dataset' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-38'/>
    <class-decl name='fabsync_events' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-43'/>
    <class-decl name='fabsync_file' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-46'/>
    <class-decl name='fabsync_remote' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-57'/>
    <class-decl name='fabsync_replica' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-59'/>
    <class-decl name='fabsync_server' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-61'/>
    <type-decl name='void' id='type-id-108'/>
    <function-decl name='fabsync_strerror' mangled-name='fabsync_strerror' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_strerror@@FABSYNC_1.0'>
      <parameter type-id='type-id-11' name='code'/>
      <return type-id='type-id-14'/>
    </function-decl>
    <function-decl name='fabsync_last_error' mangled-name='fabsync_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_last_error@@FABSYNC_1.0'>
      <return type-id='type-id-14'/>
    </function-decl>
    <function-decl name='fabsync_version' mangled-name='fabsync_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_version@@FABSYNC_1.0'>
      <return type-id='type-id-14'/>
    </function-decl>
    <function-decl name='fabsync_init' mangled-name='fabsync_init' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_init@@FABSYNC_1.1'>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_listen' mangled-name='fabsync_listen' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_listen@@FABSYNC_1.0'>
      <parameter type-id='type-id-14' name='address'/>
      <parameter type-id='type-id-81' name='options'/>
      <parameter type-id='type-id-103' name='server'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_server_address' mangled-name='fabsync_server_address' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_server_address@@FABSYNC_1.0'>
      <parameter type-id='type-id-88' name='server'/>
      <return type-id='type-id-14'/>
    </function-decl>
    <function-decl name='fabsync_server_stop' mangled-name='fabsync_server_stop' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_server_stop@@FABSYNC_1.0'>
      <parameter type-id='type-id-102' name='server'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_server_close' mangled-name='fabsync_server_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_server_close@@FABSYNC_1.0'>
      <parameter type-id='type-id-102' name='server'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_publish' mangled-name='fabsync_publish' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_publish@@FABSYNC_1.0'>
      <parameter type-id='type-id-102' name='server'/>
      <parameter type-id='type-id-14' name='name'/>
      <parameter type-id='type-id-20' name='data'/>
      <parameter type-id='type-id-21' name='size'/>
      <parameter type-id='type-id-93' name='dataset'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_will_write' mangled-name='fabsync_will_write' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_will_write@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-21' name='offset'/>
      <parameter type-id='type-id-21' name='length'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_write' mangled-name='fabsync_write' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_write@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-21' name='offset'/>
      <parameter type-id='type-id-20' name='source'/>
      <parameter type-id='type-id-21' name='length'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_resize' mangled-name='fabsync_resize' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_resize@@FABSYNC_1.1'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-21' name='size'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_commit' mangled-name='fabsync_commit' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_commit@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-107' name='version'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_replace' mangled-name='fabsync_replace' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_replace@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-20' name='data'/>
      <parameter type-id='type-id-21' name='size'/>
      <parameter type-id='type-id-107' name='version'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_wait_replicated' mangled-name='fabsync_wait_replicated' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_wait_replicated@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-15' name='version'/>
      <parameter type-id='type-id-35' name='replicas'/>
      <parameter type-id='type-id-11' name='timeout_ms'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_verify' mangled-name='fabsync_verify' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_verify@@FABSYNC_1.1'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-11' name='timeout_ms'/>
      <parameter type-id='type-id-107' name='bytes_repaired'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_unpublish' mangled-name='fabsync_unpublish' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_unpublish@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_subscribe' mangled-name='fabsync_subscribe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_subscribe@@FABSYNC_1.0'>
      <parameter type-id='type-id-14' name='source'/>
      <parameter type-id='type-id-81' name='options'/>
      <parameter type-id='type-id-101' name='replica'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_acquire' mangled-name='fabsync_acquire' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_acquire@@FABSYNC_1.0'>
      <parameter type-id='type-id-100' name='replica'/>
      <parameter type-id='type-id-15' name='after'/>
      <parameter type-id='type-id-11' name='timeout_ms'/>
      <parameter type-id='type-id-91' name='view'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_changes' mangled-name='fabsync_changes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_changes@@FABSYNC_1.0'>
      <parameter type-id='type-id-90' name='view'/>
      <parameter type-id='type-id-15' name='since'/>
      <parameter type-id='type-id-86' name='ranges'/>
      <parameter type-id='type-id-106' name='count'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_release' mangled-name='fabsync_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_release@@FABSYNC_1.0'>
      <parameter type-id='type-id-90' name='view'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_replica_stop' mangled-name='fabsync_replica_stop' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_replica_stop@@FABSYNC_1.0'>
      <parameter type-id='type-id-100' name='replica'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_promote' mangled-name='fabsync_promote' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_promote@@FABSYNC_1.1'>
      <parameter type-id='type-id-100' name='replica'/>
      <parameter type-id='type-id-102' name='server'/>
      <parameter type-id='type-id-15' name='term'/>
      <parameter type-id='type-id-109' name='data'/>
      <parameter type-id='type-id-106' name='size'/>
      <parameter type-id='type-id-93' name='dataset'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_replica_close' mangled-name='fabsync_replica_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_replica_close@@FABSYNC_1.0'>
      <parameter type-id='type-id-100' name='replica'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_serve' mangled-name='fabsync_serve' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_serve@@FABSYNC_1.0'>
      <parameter type-id='type-id-102' name='server'/>
      <parameter type-id='type-id-14' name='path'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_connect' mangled-name='fabsync_connect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_connect@@FABSYNC_1.0'>
      <parameter type-id='type-id-14' name='address'/>
      <parameter type-id='type-id-81' name='options'/>
      <parameter type-id='type-id-99' name='remote'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_remote_stop' mangled-name='fabsync_remote_stop' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_remote_stop@@FABSYNC_1.0'>
      <parameter type-id='type-id-98' name='remote'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_remote_close' mangled-name='fabsync_remote_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_remote_close@@FABSYNC_1.0'>
      <parameter type-id='type-id-98' name='remote'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_list' mangled-name='fabsync_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_list@@FABSYNC_1.0'>
      <parameter type-id='type-id-98' name='remote'/>
      <parameter type-id='type-id-76' name='filter'/>
      <parameter type-id='type-id-11' name='timeout_ms'/>
      <parameter type-id='type-id-79' name='listing'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_listing_free' mangled-name='fabsync_listing_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_listing_free@@FABSYNC_1.0'>
      <parameter type-id='type-id-78' name='listing'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_open' mangled-name='fabsync_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_open@@FABSYNC_1.0'>
      <parameter type-id='type-id-98' name='remote'/>
      <parameter type-id='type-id-14' name='name'/>
      <parameter type-id='type-id-35' name='flags'/>
      <parameter type-id='type-id-11' name='timeout_ms'/>
      <parameter type-id='type-id-96' name='file'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_file_entry' mangled-name='fabsync_file_entry' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_file_entry@@FABSYNC_1.0'>
      <parameter type-id='type-id-74' name='file'/>
      <return type-id='type-id-69'/>
    </function-decl>
    <function-decl name='fabsync_read' mangled-name='fabsync_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_read@@FABSYNC_1.0'>
      <parameter type-id='type-id-19' name='file'/>
      <parameter type-id='type-id-15' name='offset'/>
      <parameter type-id='type-id-20' name='buffer'/>
      <parameter type-id='type-id-21' name='size'/>
      <parameter type-id='type-id-11' name='timeout_ms'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_read_many' mangled-name='fabsync_read_many' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_read_many@@FABSYNC_1.0'>
      <parameter type-id='type-id-72' name='extents'/>
      <parameter type-id='type-id-21' name='count'/>
      <parameter type-id='type-id-11' name='timeout_ms'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_file_close' mangled-name='fabsync_file_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_file_close@@FABSYNC_1.0'>
      <parameter type-id='type-id-19' name='file'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='fabsync_fetch' mangled-name='fabsync_fetch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_fetch@@FABSYNC_1.0'>
      <parameter type-id='type-id-98' name='remote'/>
      <parameter type-id='type-id-76' name='filter'/>
      <parameter type-id='type-id-14' name='destination'/>
      <parameter type-id='type-id-35' name='flags'/>
      <parameter type-id='type-id-11' name='patience_ms'/>
      <parameter type-id='type-id-97' name='progress'/>
      <parameter type-id='type-id-20' name='context'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_replica_status' mangled-name='fabsync_replica_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_replica_status@@FABSYNC_1.0'>
      <parameter type-id='type-id-100' name='replica'/>
      <parameter type-id='type-id-104' name='status'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_remote_status' mangled-name='fabsync_remote_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_remote_status@@FABSYNC_1.0'>
      <parameter type-id='type-id-98' name='remote'/>
      <parameter type-id='type-id-104' name='status'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_dataset_status' mangled-name='fabsync_dataset_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_dataset_status@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-104' name='status'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_dataset_replica_status' mangled-name='fabsync_dataset_replica_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_dataset_replica_status@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-35' name='index'/>
      <parameter type-id='type-id-104' name='status'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_replica_path_status' mangled-name='fabsync_replica_path_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_replica_path_status@@FABSYNC_1.1'>
      <parameter type-id='type-id-100' name='replica'/>
      <parameter type-id='type-id-35' name='index'/>
      <parameter type-id='type-id-104' name='status'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_remote_path_status' mangled-name='fabsync_remote_path_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_remote_path_status@@FABSYNC_1.1'>
      <parameter type-id='type-id-98' name='remote'/>
      <parameter type-id='type-id-35' name='index'/>
      <parameter type-id='type-id-104' name='status'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_dataset_path_status' mangled-name='fabsync_dataset_path_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_dataset_path_status@@FABSYNC_1.1'>
      <parameter type-id='type-id-92' name='dataset'/>
      <parameter type-id='type-id-35' name='replica_index'/>
      <parameter type-id='type-id-35' name='index'/>
      <parameter type-id='type-id-104' name='status'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_replica_events' mangled-name='fabsync_replica_events' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_replica_events@@FABSYNC_1.0'>
      <parameter type-id='type-id-100' name='replica'/>
      <return type-id='type-id-95'/>
    </function-decl>
    <function-decl name='fabsync_dataset_events' mangled-name='fabsync_dataset_events' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_dataset_events@@FABSYNC_1.0'>
      <parameter type-id='type-id-92' name='dataset'/>
      <return type-id='type-id-95'/>
    </function-decl>
    <function-decl name='fabsync_events_set_callback' mangled-name='fabsync_events_set_callback' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_events_set_callback@@FABSYNC_1.0'>
      <parameter type-id='type-id-95' name='events'/>
      <parameter type-id='type-id-94' name='callback'/>
      <parameter type-id='type-id-20' name='context'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_events_fd' mangled-name='fabsync_events_fd' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_events_fd@@FABSYNC_1.0'>
      <parameter type-id='type-id-95' name='events'/>
      <parameter type-id='type-id-105' name='fd'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_events_handle' mangled-name='fabsync_events_handle' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_events_handle@@FABSYNC_1.0'>
      <parameter type-id='type-id-95' name='events'/>
      <parameter type-id='type-id-109' name='handle'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_events_set_port' mangled-name='fabsync_events_set_port' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_events_set_port@@FABSYNC_1.0'>
      <parameter type-id='type-id-95' name='events'/>
      <parameter type-id='type-id-20' name='port'/>
      <parameter type-id='type-id-65' name='key'/>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='fabsync_events_take' mangled-name='fabsync_events_take' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabsync_events_take@@FABSYNC_1.0'>
      <parameter type-id='type-id-95' name='events'/>
      <return type-id='type-id-35'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-54'>
      <parameter type-id='type-id-20'/>
      <parameter type-id='type-id-83'/>
      <return type-id='type-id-108'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-50'>
      <parameter type-id='type-id-20'/>
      <parameter type-id='type-id-11'/>
      <parameter type-id='type-id-14'/>
      <return type-id='type-id-108'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-41'>
      <parameter type-id='type-id-20'/>
      <parameter type-id='type-id-35'/>
      <return type-id='type-id-108'/>
    </function-type>
  </abi-instr>
</abi-corpus>
