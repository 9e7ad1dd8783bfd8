fn main() -> tazzina_tools::Result<()> {
    tazzina_tools::Build::new()
        .model("../../../host-tools/demo/shapes.prototxt")
        .weights("../../../host-tools/demo/shapes.ndict.tar.gz")
        .calibrate("shapes.amat.gz")
        .data_as("test", "shapes.amat.gz")
        .board("board.toml")
        .embed("shapes")?;
    Ok(())
}
