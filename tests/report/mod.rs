//! The HTML report.

use crate::support::Sandbox;

/// `sum` reads the input and two layers, so three buffers of 400 bytes are alive at once.
const BRANCHES: &str = r#"
    input: "x" input_shape { dim: 1 dim: 100 }
    layer { name: "<script>alert('left')</script>" type: "Sigmoid" bottom: "x" top: "left" }
    layer { name: "right\" onload=\"x&amp;" type: "TanH" bottom: "x" top: "right" }
    layer { name: "sum" type: "Eltwise" bottom: "x" bottom: "left" bottom: "right" top: "<b>y" }
"#;

fn page(flags: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("net.prototxt", BRANCHES);
    sandbox.write("rows.amat", "0.5 ".repeat(100) + "0");
    sandbox.run("build net.prototxt --data <i>=rows.amat -o a&b.bin");
    sandbox.run(&format!("report a&b.bin -o page.html {flags}"));
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    (sandbox, page)
}

#[test]
fn names_stay_text_and_nothing_is_fetched() {
    let (_, page) = page("");
    for markup in ["<script", "\" onload", "<b>y", "<i>:", "a&b", "src=", "http:", "https:", "url("]
    {
        assert!(!page.contains(markup), "{markup}");
    }
    for text in
        ["&lt;script&gt;alert(", "&quot; onload=&quot;x&amp;amp;", "&lt;b&gt;y", "&lt;i&gt;:"]
    {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn the_page_has_the_images_own_figures() {
    let (sandbox, page) = page("");
    let flash = sandbox.read("a&b.bin").len();
    assert!(page.contains(&format!("<b>{flash}</b> bytes of flash")));
    assert!(page.contains("<b>1,200</b> bytes of arena"));
    for offset in [0, 400, 800] {
        assert!(page.contains(&format!("f32 1x100, 400 bytes at {offset}<")), "{offset}");
    }
    assert!(page.contains("Flash map") && !page.contains("Time by layer"));
}

#[test]
fn on_device_a_device_adds_the_time_of_each_layer() {
    let (sandbox, page) = page("--qemu mps2-an386");
    let measured = sandbox.run("bench a&b.bin --qemu mps2-an386 --json").json();
    let page = page.replace(',', "");
    for layer in measured["layers"].as_array().unwrap() {
        assert!(page.contains(&format!(": {} instructions<", layer["instructions"])), "{layer}");
    }
}

#[test]
fn an_image_without_a_model_has_only_its_fit_and_flash_map() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.amat", "0.5 0\n");
    sandbox.run("build --data rows.amat -o data.bin");
    sandbox.run("report data.bin -o page.html");
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    assert!(page.contains("dataset test") && !page.contains("RAM plan"));
}

fn page_of(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(&format!("report {arguments} -o page.html"));
    String::from_utf8(sandbox.read("page.html")).unwrap()
}

#[test]
fn the_page_has_fit_estimates_accuracy_and_scales() {
    let sandbox = Sandbox::with_files_of("host-tools/demo");
    sandbox.run("shapeset --rows 20 -o few.amat");
    let net = "shapes.prototxt --weights shapes.ndict.tar.gz";
    let flags = "--calibrate few.amat --input-type i8 --data few.amat --json";
    let built = sandbox.run(&format!("build {net} {flags} -o net.bin")).json();
    let accuracy = sandbox.run("eval net.bin --json").json()["accuracy"].as_f64().unwrap();
    let page = page_of(&sandbox, "net.bin --clock 64").replace(',', "");
    for text in [
        format!("<b>{}</b> bytes of stack", built["stack_bytes"]),
        format!("<b>{:.2}%</b> are right", 100.0 * accuracy),
        format!(
            "<td class=n>{}<td class=n>{}",
            built["inputs"][0]["scale"], built["inputs"][0]["zero_point"]
        ),
        "ms at 64 MHz".into(),
        "<td>nrf52840-dk<td>yes".into(),
    ] {
        assert!(page.contains(&text), "{text}");
    }

    sandbox.run(&format!("build {net} -o float.bin"));
    let page = page_of(&sandbox, "float.bin --board microbit");
    assert!(page.contains("<td>microbit<td class=no>") && !page.contains("nrf52840"));
    assert!(page.contains("Not measured"));
    assert!(page_of(&sandbox, "float.bin --data few.amat").contains("On 20 examples"));
}

#[test]
fn the_ram_plan_shows_a_loop() {
    let sandbox = Sandbox::with_files_of("host-tools/demo");
    sandbox.run("build shapes.prototxt --weights shapes.ndict.tar.gz --ram min -o net.bin");
    let page = page_of(&sandbox, "net.bin");
    assert!(page.contains("<rect class=loop") && page.contains("RAM against time"));
}
