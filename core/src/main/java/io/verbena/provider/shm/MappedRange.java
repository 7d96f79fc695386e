package io.verbena.provider.shm;

/**
 * A range of a peer's memory in which READs were allowed when it was looked up. Used under the
 * lock of the requester's worker.
 *
 * @param address where the range lies in this process
 * @param isWritable whether WRITEs and atomics were allowed too
 * @param domainAndRights what the responder had published in the channel before the lookup
 */
record MappedRange(
        long address,
        boolean isWritable,
        int key,
        long domainAndRights,
        OneSidedFastPath path,
        ImportedRegions.Import file,
        DeviceDirectory directory,
        ChannelFile channel) {

    /**
     * Whether the range, the channel and the directory are all mapped. A link withdraws its files before it unmaps its
     * directory, so the file answers for both.
     */
    @SuppressWarnings("ReferenceEquality")
    boolean isMapped(ReliableRequester requester) {
        return requester.oneSidedFastPath() == path && file.isMapped();
    }

    /** Whether the peer still allows the access. Requires {@link #isMapped} since the lock was taken. */
    boolean isGranted() {
        return directory.isStillPublished(key)
                && channel.responderState() == ChannelFile.READY
                && channel.domainAndRights() == domainAndRights;
    }
}
