"""Tahqiq 0.1 put these keys in its signatures even when they were left at their defaults.

Any later key counts only where it is set to something else, so adding one makes nothing stale.
Stored receipts depend on this table: never add to it.
"""

ALWAYS_SIGNED = {
    "CSpaceConfig": (
        "max_gb seed precision bidirectional nodes sample_rate f_min f_max r_first r_last "
        "segment_seconds overlap min_duration max_duration"
    ),
    "ClipsConfig": "min_duration max_duration",
    "CrowdConfig": "kind max_duration valid_fraction",
    "ExportConfig": "splits copy_audio tarred shard_clips formats",
    "LabelsConfig": (
        "min_formula_score min_fit min_studio_fit claim_margin sequence_margin max_distance "
        "max_transcript_distance"
    ),
    "ListenConfig": "model revision device precision studio transcribe_all",
    "MultiViewConfig": (
        "data_keys camera_ids load_action state_key gripper_key fps_downsample_ratio "
        "num_action_per_chunk stride accumulate_action gripper_rescale_factor kind more_wdinfos"
    ),
    "RecitersConfig": "kind reciters surahs riwaya numbering",
    "ReleaseConfig": "kind split_by other_files",
    "SampleTarsConfig": "kind pattern channels id_length language check_transcripts",
    "SentencesConfig": "kind",
    "SplitConfig": (
        "valid_fraction test_fraction test_reciters speaker_aliases warsh_test_surahs "
        "max_hours_per_reciter by exclude seed"
    ),
    "TextConfig": "script",
}
