fn main() -> tazzina_tools::Result<()> {
    tazzina_tools::Build::new()
        .tensors("sensor.ndict.tar.gz")
        .data_as("test", "shapes.amat.gz")
        .embed("flash")?;
    Ok(())
}
