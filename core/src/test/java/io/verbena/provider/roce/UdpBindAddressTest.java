package io.verbena.provider.roce;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class UdpBindAddressTest {
    @Test
    void aConnectXOnTheHostMayTakeTheRocePortOfAnyAddressButLoopback(@TempDir Path sysfs) throws IOException {
        var pod = new UdpBindAddress(InetAddress.ofLiteral("10.244.0.7"), 0, null);
        var loopback = new UdpBindAddress(InetAddress.getLoopbackAddress(), 0, null);
        assertThat(pod.mayBeBehindConnectX(sysfs)).as("without the driver").isFalse();
        Path driver = Files.createDirectories(sysfs.resolve("bus/pci/drivers/mlx5_core"));
        Files.createFile(driver.resolve("bind"));
        assertThat(pod.mayBeBehindConnectX(sysfs)).as("with the driver alone").isFalse();

        Files.createDirectory(driver.resolve("0000:3b:00.0"));

        assertThat(pod.mayBeBehindConnectX(sysfs)).isTrue();
        assertThat(loopback.mayBeBehindConnectX(sysfs)).isFalse();
    }
}
