package io.verbena.cli.inspect;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HostFactsTest {
    @Test
    void aNicIsNamedByWhatSysfsHasAndTheRestIsUnknown(@TempDir Path nic) throws IOException {
        Path pci = Files.createDirectory(nic.resolve("device"));
        Files.createSymbolicLink(pci.resolve("driver"), Path.of("../../../bus/pci/drivers/mlx5_core"));
        Files.writeString(pci.resolve("vendor"), "0x15b3\n");
        Files.writeString(nic.resolve("fw_ver"), "22.39.1002\n");
        Files.writeString(nic.resolve("board_id"), "\n");

        assertThat(HostFacts.identity(nic))
                .map(String::strip)
                .contains(
                        "driver: mlx5_core",
                        "firmware: 22.39.1002",
                        "board: unknown",
                        "PCI vendor: 0x15b3, device: unknown");
    }
}
